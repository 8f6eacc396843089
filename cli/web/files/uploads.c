#include "cli/web/files/uploads.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/child.h"
#include "base/files/path.h"
#include "base/json/presets.h"
#include "cli/command.h"

enum { LONGEST_NAME = 120, FOLDERS_OPEN_AT_ONCE = 8 };

struct Uploads {
    char *root;
    Upload *kept[MAX_KEPT_FILES]; /* the oldest first */
    size_t kept_count;
    size_t bytes; /* with those that are still arriving */
    unsigned long layouts;
};

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

static void remove_folder(void *path) {
    nftw(path, remove_entry, FOLDERS_OPEN_AT_ONCE, FTW_DEPTH | FTW_PHYS);
}

static void close_uploads(void *context) {
    Uploads *uploads = context;
    for (size_t i = 0; i < uploads->kept_count; i++)
        arena_free(uploads->kept[i]->arena);
    remove_folder(uploads->root);
}

bool uploads_open(Arena *arena, Uploads **out, Error *err) {
    const char *named = getenv("TMPDIR"), *parent = named && *named ? named : "/tmp";
    Uploads *uploads = *out = ARENA_NEW(arena, Uploads);
    uploads->root = arena_printf(arena, "%s/prerun-ui-XXXXXX", path_absolute(arena, parent));
    if (!mkdtemp(uploads->root))
        return FAILED(err, "cannot make a folder in %s: %s; set TMPDIR to another place", parent,
                      strerror(errno));
    arena_defer(arena, close_uploads, uploads);
    return true;
}

/* On a command line, such a name would be read as something other than a file. */
static bool means_something_else(Arena *arena, const char *name) {
    static const char *const taken[] = {CUSTOM_OPTION,  SIZED_OPTION,  TRACE_FOLDER, POINTS_FILE,
                                        NO_CALIBRATION, OUTPUT_FOLDER, NULL};
    cJSON *unused;
    for (const char *const *kind = preset_kinds; *kind; kind++)
        if (preset_text(*kind, name))
            return true;
    return !*name || strchr(".-", *name) || name_index(name, taken) >= 0 ||
           text_starts_with(name, CALIBRATION_STEM) ||
           json_parse(arena, name, NULL, &unused, &(Error){0});
}

/* A long name keeps its end, which tells a trace's rank and format. */
static const char *safe_name(Arena *arena, const char *given) {
    const char *last = path_name(given);
    last += strlen(last) > LONGEST_NAME ? strlen(last) - LONGEST_NAME : 0;
    char *name = arena_printf(arena, "%s", text_as_utf8(arena, last));
    for (char *c = name; *c; c++)
        if (isascii(*c) && !isalnum(*c) && !strchr("._+-", *c))
            *c = '_';
    return means_something_else(arena, name) ? arena_printf(arena, "my-%s", name) : name;
}

static bool not_stored(Error *err) {
    return FAILED(err, "the file cannot be stored: %s; start prerun ui with another TMPDIR",
                  strerror(errno));
}

static const char *path_of(Arena *arena, const Upload *upload) {
    return arena_printf(arena, "%s/%s", upload->folder, upload->name);
}

/* Another user of the machine can reach the port, but cannot guess an id. */
bool upload_begin(Uploads *uploads, const char *name, Upload **out, Error *err) {
    uint64_t secret[2];
    if (getrandom(secret, sizeof secret, 0) != sizeof secret)
        return not_stored(err);
    Arena *arena = arena_new();
    Upload *upload = ARENA_NEW(arena, Upload);
    const char *id = arena_printf(arena, "%016" PRIx64 "%016" PRIx64, secret[0], secret[1]);
    *upload = (Upload){arena, id, safe_name(arena, name),
                       arena_printf(arena, "%s/%s", uploads->root, id), .descriptor = -1};
    if (mkdir(upload->folder, 0700) == 0)
        upload->descriptor = open(path_of(arena, upload), O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (upload->descriptor < 0) {
        not_stored(err);
        upload_drop(uploads, upload);
        return false;
    }
    *out = upload;
    return true;
}

static void drop_oldest(Uploads *uploads) {
    upload_drop(uploads, uploads->kept[0]);
    uploads->kept_count--;
    for (size_t i = 0; i < uploads->kept_count; i++)
        uploads->kept[i] = uploads->kept[i + 1];
}

bool upload_add(Uploads *uploads, Upload *upload, const char *bytes, size_t length, Error *err) {
    while (uploads->bytes + length > MAX_KEPT_BYTES && uploads->kept_count > 0)
        drop_oldest(uploads);
    if (uploads->bytes + length > MAX_KEPT_BYTES)
        return FAILED(err, "over %d MiB are arriving at once; drop the file again",
                      MAX_KEPT_BYTES >> 20);
    upload->bytes += length;
    uploads->bytes += length;
    return write_all(upload->descriptor, bytes, length) || not_stored(err);
}

void upload_keep(Uploads *uploads, Upload *upload, const char *about) {
    close(upload->descriptor);
    upload->descriptor = -1;
    upload->about = json_adopt(upload->arena, cJSON_Parse(about));
    upload->role = (FileRole)name_index(json_text(upload->about, "role"), role_names);
    int task = name_index(json_text(upload->about, "task"), form_task_names);
    upload->task = task < 0 ? ANY_TASK : (FormTask)task;
    if (uploads->kept_count == MAX_KEPT_FILES)
        drop_oldest(uploads);
    uploads->kept[uploads->kept_count++] = upload;
}

void upload_drop(Uploads *uploads, Upload *upload) {
    if (upload->descriptor >= 0)
        close(upload->descriptor);
    uploads->bytes -= upload->bytes;
    remove_folder((void *)upload->folder);
    arena_free(upload->arena);
}

const Upload *uploads_find(const Uploads *uploads, const char *id) {
    for (size_t i = 0; i < uploads->kept_count; i++)
        if (strcmp(uploads->kept[i]->id, id) == 0)
            return uploads->kept[i];
    return NULL;
}

size_t files_count(Files files, FileRole role) {
    size_t count = 0;
    for (size_t i = 0; i < files.count; i++)
        count += files.items[i]->role == role;
    return count;
}

bool uploads_lay_out(Uploads *uploads, Arena *arena, Files files, const char **folder, Error *err) {
    char *top = arena_printf(arena, "%s/question-%lu", uploads->root, ++uploads->layouts);
    bool has_ranks = files_count(files, ROLE_TRACE) > 1;
    const char *ranks = has_ranks ? arena_printf(arena, "%s/" TRACE_FOLDER, top) : top;
    *folder = top;
    arena_defer(arena, remove_folder, top);
    bool made = mkdir(top, 0700) == 0 && (!has_ranks || mkdir(ranks, 0700) == 0);
    for (size_t i = 0; made && i < files.count; i++) {
        const Upload *file = files.items[i];
        const char *place = file->role == ROLE_TRACE ? ranks : top;
        made = link(path_of(arena, file), arena_printf(arena, "%s/%s", place, file->name)) == 0;
    }
    return made || FAILED(err, "cannot make a folder in %s: %s; start prerun ui again",
                          uploads->root, strerror(errno));
}
