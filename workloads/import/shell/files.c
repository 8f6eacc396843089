/* The files that a script reads and writes. What it writes stays in memory. */
#include <string.h>
#include <sys/stat.h>

#include "base/files/path.h"
#include "base/files/text.h"
#include "base/files/use.h"
#include "base/random.h"
#include "workloads/import/shell/machine.h"

enum { MAX_FILES = 256, MAX_PATH_BYTES = 4096 };

/* Without . and .., by its text alone. */
static const char *tidied(Shell *shell, const char *path) {
    TextList parts = split_fields(shell, path, "/"), kept = {0};
    for (size_t i = 0; i < parts.count; i++) {
        if (strcmp(parts.items[i], "..") == 0)
            kept.count -= kept.count > 0;
        else if (*parts.items[i] && strcmp(parts.items[i], ".") != 0)
            *LIST_PUSH(shell->arena, &kept) = parts.items[i];
    }
    return arena_printf(shell->arena, "/%s", join_fields(shell, kept, "/"));
}

const char *path_from_here(Shell *shell, const char *path) {
    const char *here = variable_text(shell, "PWD");
    return tidied(
        shell, *path == '/' ? path : arena_printf(shell->arena, "%s/%s", here ? here : "", path));
}

/* What they say of this machine does not hold for the cluster. */
static bool is_of_system(const Shell *shell, const char *path) {
    return !text_starts_with(path, arena_printf(shell->arena, "%s/", shell->folder)) &&
           (text_starts_with(path, "/etc/") || text_starts_with(path, "/sys/") ||
            text_starts_with(path, "/proc/"));
}

/* Only a small plain file is opened: a pipe would never end, and a data set is not worth a digest.
 */
static const char *disk_text(Shell *shell, const char *path) {
    static char missing;
    uint64_t key = random_mix_text(0, path);
    char *text = map_get(&shell->disk_files, key);
    if (!text && shell->disk_files.count < MAX_FILES) {
        struct stat status;
        Error unread;
        if (is_of_system(shell, path) || !input_is_in_reach(path) || path_is_stream(path) ||
            stat(path, &status) != 0 || status.st_size == 0 ||
            status.st_size > MAX_SHELL_FILE_BYTES ||
            !file_read_text(shell->arena, path, MAX_SHELL_FILE_BYTES, &text, &unread))
            text = &missing;
        shell_spend(shell, (double)strlen(text));
        map_put(&shell->disk_files, shell->arena, key, text);
    }
    return text == &missing ? NULL : text;
}

/* A script is often started from the root of its repository, and names its own folder from there:
 * /repo/examples/a.sh reads examples/b.sh. NULL when the path is not of that sort. */
static const char *path_from_above(Shell *shell, const char *path) {
    size_t length = strlen(shell->folder);
    if (strncmp(path, shell->folder, length) != 0 || path[length] != '/')
        return NULL;
    const char *rest = path + length, *folder = arena_printf(shell->arena, "%s/", shell->folder);
    const char *first = arena_text(shell->arena, rest, strcspn(rest + 1, "/") + 2), *root = NULL;
    for (const char *at = folder; text_ends_with(first, "/") && (at = strstr(at, first)); at++)
        root = at;
    return root ? arena_printf(shell->arena, "%.*s%s", (int)(root - folder), folder, rest) : NULL;
}

/* Marks are spelt out, so that a path with an unknown part still names what was written there. */
static const char *text_at(Shell *shell, const char *path) {
    const char *written = variable_text(shell, marked_word(shell, path, NULL).text);
    return written || !shell->folder || has_mark(path) ? written : disk_text(shell, path);
}

const char *script_file(Shell *shell, const char *path, const char **found) {
    if (!*path || strlen(path) > MAX_PATH_BYTES / 2)
        return NULL;
    path = path_from_here(shell, path);
    const char *text = text_at(shell, path);
    if (!text && shell->folder && (path = path_from_above(shell, path)))
        text = text_at(shell, path);
    if (found)
        *found = path;
    return text;
}

const char *script_file_or_mark(Shell *shell, const char *path) {
    const char *text = script_file(shell, path, NULL);
    if (text)
        return text;
    const char *name = marked_word(shell, path, NULL).text;
    return mark_new(
        shell, SHELL_UNKNOWN, arena_printf(shell->arena, "$(cat %.200s)", name),
        arena_printf(shell->arena, "it comes from %.200s, which cannot be read here", name));
}

void script_file_store(Shell *shell, const char *path, const char *text, bool appends) {
    if (text_starts_with(path, "/dev/"))
        return;
    const char *name = marked_word(shell, path_from_here(shell, path), NULL).text;
    bool is_log = strcasestr(path_name(name), "log") || text_ends_with(name, ".out");
    const char *old = !appends ? NULL
                      : is_log ? variable_text(shell, name)
                               : script_file(shell, path, NULL);
    size_t changes = shell->changes;
    if (shell_spend(shell, (double)(strlen(text) + (old ? strlen(old) : 0))))
        variable_set(shell, name, arena_printf(shell->arena, "%s%s", old ? old : "", text));
    shell->changes = changes; /* a log that grows does not keep a loop going */
}
