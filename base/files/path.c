#include "base/files/path.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files/use.h"
#include "base/text.h"

static bool names_descriptor(const char *path) {
    static const char *const starts[] = {"/dev/std", "/dev/fd/", "/proc/self/fd/"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_starts_with(path, starts[i]))
            return true;
    return false;
}

const char *path_beside(Arena *arena, const char *file, const char *path) {
    const char *slash = file ? strrchr(file, '/') : NULL;
    if (!slash || path[0] == '/' || names_descriptor(file))
        return path;
    return arena_printf(arena, "%.*s/%s", (int)(slash - file), file, path);
}

const char *path_absolute(Arena *arena, const char *path) {
    char folder[PATH_MAX];
    if (path[0] == '/' || !getcwd(folder, sizeof folder))
        return path;
    return arena_printf(arena, "%s/%s", folder, path);
}

const char *path_target(Arena *arena, const char *path) {
    enum { MOST_LINKS = 40 }; /* as in Linux, which reports a loop when the path is opened */
    char link[PATH_MAX];
    for (int followed = 0;; followed++) {
        size_t length = strlen(path);
        while (length > 1 && path[length - 1] == '/')
            length--;
        path = arena_text(arena, path, length);
        ssize_t link_length = readlink(path, link, sizeof link);
        if (link_length <= 0 || followed == MOST_LINKS)
            return path;
        path = path_beside(arena, path, arena_text(arena, link, (size_t)link_length));
    }
}

const char *path_name(const char *path) {
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

bool path_exists(const char *path) {
    return input_is_in_reach(path) && access(path, F_OK) == 0;
}

bool path_is_folder(const char *path) {
    struct stat status;
    return input_is_in_reach(path) && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool path_is_stream(const char *path) {
    struct stat status;
    return names_descriptor(path) ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}
