#include "run/sweep/meeting.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/random.h"

#define FILE_PREFIX "prerun-shards-"

/* The journal locks byte 0. Shard I holds byte I + 1 while it runs, and claims lie past those. */
enum { FIRST_PRESENCE = 1, FIRST_CLAIM = 1 << 20 };
enum { FORGOTTEN_AFTER_S = 7 * 24 * 3600 };

/* What a shard last said of itself, as an entry of the journal. */
static const char came[] = "came", left_early[] = "left early", finished[] = "finished";

struct Meeting {
    Journal *journal;
    const char *path;
    int index, count;
};

const char *meeting_default_folder(Arena *arena) {
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (cache && cache[0] == '/')
        return arena_printf(arena, "%s/prerun", cache);
    return home && home[0] == '/' && access(home, F_OK) == 0
               ? arena_printf(arena, "%s/.cache/prerun", home)
               : NULL;
}

static bool set_lock(const Meeting *meeting, short type, off_t start, off_t length) {
    struct flock lock = {.l_type = type, .l_start = start, .l_len = length};
    return fcntl(journal_descriptor(meeting->journal), F_SETLK, &lock) == 0;
}

static bool is_held_by_another(int cause) {
    return cause == EAGAIN || cause == EACCES;
}

static uint64_t state_digest(int index) {
    return random_mix_text((uint64_t)index, "shard");
}

static bool has_state(const Meeting *meeting, int index, const char *state) {
    const char *said = journal_find(meeting->journal, state_digest(index));
    return said && strcmp(said, state) == 0;
}

static bool announce(const Meeting *meeting, const char *state, Error *err) {
    return journal_record(meeting->journal, state_digest(meeting->index), state, err) &&
           journal_catch_up(meeting->journal, err);
}

/* Those of sweeps whose shards never all ran. */
static void remove_forgotten_files(const char *folder) {
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        struct stat status;
        if (text_starts_with(entry->d_name, FILE_PREFIX) &&
            strlen(entry->d_name) == strlen(FILE_PREFIX) + 16 &&
            fstatat(dirfd(listing), entry->d_name, &status, 0) == 0 &&
            time(NULL) - status.st_mtime > FORGOTTEN_AFTER_S)
            unlinkat(dirfd(listing), entry->d_name, 0);
    }
    if (listing)
        closedir(listing);
}

static void make_folders(Arena *arena, const char *folder) {
    for (const char *slash = folder; *slash && (slash = strchr(slash + 1, '/'));)
        mkdir(arena_text(arena, folder, (size_t)(slash - folder)), 0700);
    mkdir(folder, 0700);
}

/* A file server may know the user by another number, which a new file there then bears. */
static bool is_own_number(Arena *arena, const char *path, uid_t owner) {
    if (owner == geteuid())
        return true;
    char *probe = arena_printf(arena, "%s.XXXXXX", path);
    int file = mkostemp(probe, O_CLOEXEC);
    if (file < 0)
        return false;
    struct stat status;
    bool is_own = fstat(file, &status) == 0 && status.st_uid == owner;
    close(file);
    unlink(probe);
    return is_own;
}

/* What it holds goes into the answer, so it must be a file that no other user could have written.
 */
static bool open_own_file(Arena *arena, const char *path, int *out, Error *err) {
    struct stat status;
    *out = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (*out < 0)
        return BAD_INPUT(err, path, "--meet",
                         "cannot be opened: %s; name a folder that all the shards can write to",
                         strerror(errno));
    if (fstat(*out, &status) == 0 && S_ISREG(status.st_mode) &&
        is_own_number(arena, path, status.st_uid))
        return true;
    close(*out);
    return BAD_INPUT(err, path, "--meet", "is not a file of yours; name a folder of your own");
}

/* A crash or a full disk may have left one without its first line, which is then begun again. */
static bool open_journal(Arena *arena, Meeting *meeting, Error *err) {
    for (int tries = 0; tries < 2; tries++) {
        int file;
        if (!open_own_file(arena, meeting->path, &file, err))
            return false;
        if (journal_adopt(arena, meeting->path, file, &meeting->journal, err))
            return true;
        unlink(meeting->path);
    }
    return false;
}

bool meeting_join(Arena *arena, const char *folder, uint64_t sweep, int index, int count,
                  Meeting **out, Error *err) {
    Meeting meeting = {.path = arena_printf(arena, "%s/" FILE_PREFIX "%016" PRIx64, folder, sweep),
                       .index = index,
                       .count = count};
    make_folders(arena, folder);
    if (!*folder || access(arena_printf(arena, "%s/.", folder), W_OK) != 0)
        return BAD_INPUT(err, folder, "--meet",
                         "cannot be written: %s; name a folder that all the shards can write to",
                         strerror(errno));
    remove_forgotten_files(folder);
    if (!open_journal(arena, &meeting, err))
        return false;
    bool has_locks =
        set_lock(&meeting, F_RDLCK, FIRST_PRESENCE + index, 1) ||
        BAD_INPUT(err, folder, "--meet",
                  "its file system has no locks (%s); name a folder on another", strerror(errno));
    if (!has_locks || !announce(&meeting, came, err)) {
        meeting_break_up(&meeting);
        return false;
    }
    *out = arena_copy(arena, &meeting, 1, sizeof meeting);
    return true;
}

void meeting_break_up(const Meeting *meeting) {
    set_lock(meeting, F_UNLCK, FIRST_PRESENCE, 0);
    unlink(meeting->path);
}

void meeting_leave(Meeting *meeting, bool early) {
    if (!announce(meeting, early ? left_early : finished, &(Error){0})) {
        meeting_break_up(meeting);
        return;
    }
    int gone = 0;
    while (gone < meeting->count &&
           (has_state(meeting, gone, finished) || has_state(meeting, gone, left_early)))
        gone++;
    if (gone == meeting->count)
        unlink(meeting->path);
}

Journal *meeting_journal(const Meeting *meeting) {
    return meeting->journal;
}

/* When locks run out, a case may be simulated twice, which only costs time. */
bool meeting_claim(const Meeting *meeting, uint64_t digest) {
    return set_lock(meeting, F_WRLCK, FIRST_CLAIM + (off_t)(digest >> 2), 1) ||
           !is_held_by_another(errno);
}

void meeting_drop_claims(const Meeting *meeting) {
    set_lock(meeting, F_UNLCK, FIRST_CLAIM, 0);
}

bool meeting_has_company(const Meeting *meeting) {
    struct flock lock = {.l_type = F_WRLCK, .l_start = FIRST_PRESENCE, .l_len = meeting->count};
    if (fcntl(journal_descriptor(meeting->journal), F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK)
        return true;
    int seen = 0;
    while (seen < meeting->count && journal_find(meeting->journal, state_digest(seen)))
        seen++;
    return seen == meeting->count;
}

bool meeting_left_early(const Meeting *meeting, int index) {
    return has_state(meeting, index, left_early);
}
