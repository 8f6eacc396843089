#include "run/sweep/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/files/text.h"
#include "base/map.h"
#include "base/random.h"

#define MOST_JOURNAL_BYTES ((off_t)4 << 30)
#define JOURNAL_HEAD "prerun journal 1"
/* A line is a case's digest, a checksum of its entry, and the entry. */
enum { ENTRY_AT = 2 * (16 + 1) };

struct Journal {
    Arena *arena;
    const char *path;
    int file;
    off_t read_bytes;
    Map lines;
};

bool journal_learn(Journal *journal, const char *line) {
    char *rest;
    uint64_t digest = strtoull(line, &rest, 16);
    uint64_t sum = strtoull(rest, &rest, 16);
    if (*rest != ' ' || rest + 1 != line + ENTRY_AT || sum != random_mix_text(digest, rest + 1))
        return false;
    map_put(&journal->lines, journal->arena, digest, (void *)line);
    return true;
}

/* It never waits for ever, as the holder may have been suspended. A file system that has no locks
 * does without. */
static bool lock_first_byte(const Journal *journal, short type, Error *err) {
    static const double patience_s = 120;
    struct flock lock = {.l_type = type, .l_len = 1};
    double waited_s = 0;
    while (fcntl(journal->file, F_SETLK, &lock) != 0 &&
           (errno == EAGAIN || errno == EACCES || errno == EINTR)) {
        if (waited_s > patience_s) {
            error_write(
                err, STATUS_FAILED, journal->path, NULL,
                "another process has kept it locked for two minutes; resume or end that one");
            return false;
        }
        double nap_s = fmin(1e-4 + waited_s / 8, 0.5);
        clock_nap(nap_s);
        waited_s += nap_s;
    }
    return true;
}

void journal_lock(const Journal *journal) {
    lock_first_byte(journal, F_WRLCK, &(Error){0});
}

void journal_unlock(const Journal *journal) {
    lock_first_byte(journal, F_UNLCK, &(Error){0});
}

int journal_descriptor(const Journal *journal) {
    return journal->file;
}

static bool append(const Journal *journal, const char *text, bool if_empty, Error *err) {
    sigset_t before;
    if (!lock_first_byte(journal, F_WRLCK, err))
        return false;
    signals_hold(&before);
    off_t end = lseek(journal->file, 0, SEEK_END);
    bool written =
        (if_empty && end > 0) || (end >= 0 && write_all(journal->file, text, strlen(text)));
    if (!written)
        error_write(err, STATUS_FAILED, journal->path, NULL, "cannot add a finished case: %s",
                    strerror(errno));
    journal_unlock(journal);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return written;
}

/* The lock keeps out a line that is half written, and has NFS look for news. */
bool journal_catch_up(Journal *journal, Error *err) {
    if (!lock_first_byte(journal, F_RDLCK, err))
        return false;
    off_t start = journal->read_bytes, end = lseek(journal->file, 0, SEEK_END);
    char *text = end > start && end <= MOST_JOURNAL_BYTES
                     ? read_from(journal->arena, journal->file, start)
                     : NULL;
    journal_unlock(journal);
    if (end > MOST_JOURNAL_BYTES)
        return BAD_INPUT(err, journal->path, NULL,
                         "is larger than the limit of 4 GiB; give --resume a new file's name");
    if (!text)
        return true;
    if (start == 0 && !text_starts_with(text, JOURNAL_HEAD))
        return BAD_INPUT(err, journal->path, NULL,
                         "is not a journal of prerun's; give --resume a new file's name");
    journal->read_bytes = end;
    for (char *line; (line = next_line(&text));)
        journal_learn(journal, line);
    return true;
}

static void close_file(void *journal) {
    close(((Journal *)journal)->file);
}

bool journal_open(Arena *arena, const char *path, Journal **out, Error *err) {
    if (path && path_is_stream(path))
        return BAD_INPUT(err, path, "--resume", "is a pipe or a device; name a file");
    int file = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666) : memfd_create("journal", 0);
    if (file < 0)
        return BAD_INPUT(err, path, "--resume", "cannot be opened: %s", strerror(errno));
    return journal_adopt(arena, path, file, out, err);
}

bool journal_adopt(Arena *arena, const char *path, int file, Journal **out, Error *err) {
    *out = ARENA_NEW(arena, Journal);
    **out = (Journal){.arena = arena, .path = path, .file = file};
    arena_defer(arena, close_file, *out);
    return append(*out, JOURNAL_HEAD, true, err) && journal_catch_up(*out, err);
}

const char *journal_line(const Journal *journal, uint64_t digest) {
    return map_get(&journal->lines, digest);
}

const char *journal_find(const Journal *journal, uint64_t digest) {
    const char *line = journal_line(journal, digest);
    return line ? line + ENTRY_AT : NULL;
}

/* The line end comes first, to close a line that a kill cut short. */
bool journal_record(const Journal *journal, uint64_t digest, const char *entry, Error *err) {
    Arena *scratch = arena_new();
    bool added = append(journal,
                        arena_printf(scratch, "\n%016" PRIx64 " %016" PRIx64 " %s", digest,
                                     random_mix_text(digest, entry), entry),
                        false, err);
    arena_free(scratch);
    return added;
}
