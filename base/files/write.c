#include "base/files/write.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files/path.h"
#include "base/files/use.h"

#define DRAFT_PREFIX ".prerun-draft-"

static bool not_written(const char *path, int cause, Error *err) {
    bool is_choice = cause == ENOENT || cause == ENOTDIR || cause == EISDIR || cause == EACCES ||
                     cause == EROFS || cause == ENAMETOOLONG || cause == ELOOP;
    error_write(err, is_choice ? STATUS_BAD_INPUT : STATUS_FAILED, path, NULL,
                "cannot be written: %s%s", strerror(cause),
                is_choice ? "; name a file in a folder that you can write to" : "");
    return false;
}

/* Closes the descriptor. Returns 0, or the errno of the failure. */
static int write_and_close(int descriptor, const char *bytes, size_t length) {
    if (descriptor < 0)
        return errno;
    int failure = write_all(descriptor, bytes, length) ? 0 : errno;
    return close(descriptor) != 0 && failure == 0 ? errno : failure;
}

/* Only root may give a file away, so the owner and the group are tried apart. */
static int put_in_place(const char *draft, const char *target) {
    struct stat old;
    if (stat(target, &old) == 0) {
        (void)!chown(draft, (uid_t)-1, old.st_gid);
        (void)!chown(draft, old.st_uid, (gid_t)-1);
        chmod(draft, old.st_mode & ALLPERMS);
    }
    return rename(draft, target) == 0 ? 0 : errno;
}

static const char *draft_name(Arena *arena) {
    return arena_printf(arena, DRAFT_PREFIX "%ld", (long)getpid());
}

static int replace_file(const char *path, const char *bytes, size_t length) {
    Arena *arena = arena_new();
    const char *target = path_target(arena, path);
    const char *draft = path_beside(arena, target, draft_name(arena));
    int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    sigset_t before;
    signals_hold(&before);
    int failure =
        write_and_close(open(draft, flags, path_exists(target) ? 0600 : 0666), bytes, length);
    if (failure != 0 || (failure = put_in_place(draft, target)) != 0)
        unlink(draft);
    sigprocmask(SIG_SETMASK, &before, NULL);
    arena_free(arena);
    return failure;
}

/* Opened anew, standard output would have a place of its own in the file that it was sent to. */
static int open_stream(const char *path) {
    struct stat named, standard;
    bool is_standard = stat(path, &named) == 0 && fstat(STDOUT_FILENO, &standard) == 0 &&
                       named.st_dev == standard.st_dev && named.st_ino == standard.st_ino;
    return is_standard ? dup(STDOUT_FILENO) : open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
}

bool file_write(const char *path, const void *bytes, size_t length, Error *err) {
    if (!outputs_are_clear(err))
        return false;
    int failure = path_is_stream(path) ? write_and_close(open_stream(path), bytes, length)
                                       : replace_file(path, bytes, length);
    return failure == 0 || not_written(path, failure, err);
}

bool path_check_writable(Arena *arena, const char *path, Error *err) {
    if (!path_exists(path) && errno != ENOENT)
        return not_written(path, errno, err);
    bool is_kept = path_is_stream(path) || path_is_folder(path);
    const char *changed = is_kept ? path : path_beside(arena, path_target(arena, path), ".");
    return access(changed, W_OK) == 0 || not_written(path, errno, err);
}

static TextList list_names(Arena *arena, const char *folder) {
    TextList names = {0};
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            *LIST_PUSH(arena, &names) = arena_printf(arena, "%s", entry->d_name);
    if (listing)
        closedir(listing);
    return names;
}

static const char *inside(Arena *arena, const char *folder, const char *name) {
    return arena_printf(arena, "%s/%s", folder, name);
}

static void remove_draft(Arena *arena, const char *draft) {
    TextList names = list_names(arena, draft);
    for (size_t i = 0; i < names.count; i++)
        unlink(inside(arena, draft, names.items[i]));
    rmdir(draft);
}

static bool is_draft(const char *name) {
    return text_starts_with(name, DRAFT_PREFIX);
}

/* The folder itself stays, since it may be the current one, or a mount point. A draft among its
 * old files is one that a kill left there. */
static int move_in(Arena *arena, const char *draft, const char *folder, TextList old) {
    TextList needless = {0}, fresh = list_names(arena, draft);
    for (size_t i = 0; i < old.count; i++)
        if (is_draft(old.items[i]))
            remove_draft(arena, inside(arena, folder, old.items[i]));
        else if (!path_exists(inside(arena, draft, old.items[i])))
            *LIST_PUSH(arena, &needless) = old.items[i];
    int failure = 0;
    for (size_t i = 0; i < fresh.count && failure == 0; i++)
        failure = put_in_place(inside(arena, draft, fresh.items[i]),
                               inside(arena, folder, fresh.items[i]));
    for (size_t i = 0; i < needless.count && failure == 0; i++)
        failure = unlink(inside(arena, folder, needless.items[i])) == 0 ? 0 : errno;
    return failure;
}

/* A signal stays pending, and ends the process once the draft is gone. */
static bool fill_until_signal(Arena *arena, const FolderOutput *output, const sigset_t *held,
                              const char **reply, Error *err) {
    Child child;
    if (!child_start(output->fill, output->context, &child, err))
        return false;
    struct pollfd ends[] = {{.fd = signalfd(-1, held, SFD_CLOEXEC), .events = POLLIN},
                            {.fd = child.done_fd, .events = POLLIN}};
    while (poll(ends, COUNT_OF(ends), -1) < 0 && errno == EINTR)
        continue;
    close(ends[0].fd);
    if (!ends[0].revents)
        return child_finish(arena, &child, reply, err);
    child_abandon(&child);
    return FAILED(err, "interrupted");
}

static bool check_old_files(Arena *arena, const FolderOutput *output, TextList names, Error *err) {
    bool was_output = path_exists(inside(arena, output->path, output->first_name));
    TextList files = {0};
    for (size_t i = 0; i < names.count; i++) {
        const char *file = *LIST_PUSH(arena, &files) = inside(arena, output->path, names.items[i]);
        if (!is_draft(names.items[i]) &&
            (!was_output || !output->is_own(names.items[i]) || path_is_folder(file)))
            return BAD_INPUT(err, output->path, NULL,
                             "holds %s, which no export wrote; name a new or empty folder",
                             names.items[i]);
    }
    return output_check_folder(output->path, files, output->is_own, err);
}

bool folder_write(Arena *arena, FolderOutput *output, const char **reply, Error *err) {
    const char *folder = path_target(arena, output->path);
    bool exists = path_exists(folder);
    if (exists && !path_is_folder(folder))
        return BAD_INPUT(err, output->path, NULL, "is a file; name a new or empty folder");
    TextList old = list_names(arena, folder);
    if (!check_old_files(arena, output, old, err))
        return false;
    const char *draft = output->draft = exists ? inside(arena, folder, draft_name(arena))
                                               : path_beside(arena, folder, draft_name(arena));
    sigset_t before, held = signals_hold(&before);
    int failure = mkdir(draft, 0777) == 0 ? 0 : errno;
    bool filled = failure == 0 && fill_until_signal(arena, output, &held, reply, err) &&
                  outputs_are_clear(err);
    if (filled)
        failure = exists ? move_in(arena, draft, folder, old) : put_in_place(draft, folder);
    remove_draft(arena, draft);
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (failure == 0 && !filled && text_starts_with(err->file, draft))
        error_write(err, err->status, output->path, NULL, "%s", error_reason(err));
    return failure == 0 ? filled : not_written(output->path, failure, err);
}
