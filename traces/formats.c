#include "traces/formats.h"

#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/files/known.h"
#include "base/files/text.h"
#include "traces/input.h"

/* A converter's output often lies beside its input, which tells more and so comes first here. */
static const TraceFormat *const formats[] = {&kineto_format, &chakra_format, &nsight_format};

static const TraceFormat *format_by_name(const char *path) {
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        for (const char *const *suffix = formats[i]->suffixes; *suffix; suffix++)
            if (suffix_in(path, *suffix))
                return formats[i];
    return NULL;
}

/* NULL when neither the file's name nor its first bytes prove one. */
static const TraceFormat *proven_format(const char *path) {
    const TraceFormat *format = format_by_name(path);
    if (format && !format->shares_suffix)
        return format;
    Arena *scratch = arena_new();
    const char *head = file_head(scratch, path);
    size_t i = 0;
    while (i < COUNT_OF(formats) && !formats[i]->begins(head))
        i++;
    arena_free(scratch);
    return i < COUNT_OF(formats) ? formats[i] : NULL;
}

bool recording_recognise(const char *path) {
    return path_is_folder(path) || proven_format(path);
}

typedef struct {
    TextList files, folders;
    const KnownFormat *unread; /* of the other files' formats, the first in their table */
    const char *unread_path;
} Listing;

static void note_unread(const char *path, Listing *listing) {
    const KnownFormat *format = known_format(path, "", 0, 0);
    if (format && !format->is_generic && (!listing->unread || format < listing->unread)) {
        listing->unread = format;
        listing->unread_path = path;
    }
}

/* Passes over the files that no format names so. */
static bool list_folder(Arena *arena, const char *path, Listing *out, Error *err) {
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, versionsort);
    if (count < 0)
        return BAD_INPUT(err, path, NULL, "cannot be listed: %s; check the path", strerror(errno));
    const char *slash = path[strlen(path) - 1] == '/' ? "" : "/";
    for (int i = 0; i < count; i++) {
        const char *entry = arena_printf(arena, "%s%s%s", path, slash, entries[i]->d_name);
        TextList *list = path_is_folder(entry)   ? &out->folders
                         : format_by_name(entry) ? &out->files
                                                 : NULL;
        if (list && entries[i]->d_name[0] != '.')
            *LIST_PUSH(arena, list) = entry;
        else if (entries[i]->d_name[0] != '.')
            note_unread(entry, out);
        free(entries[i]);
    }
    free((void *)entries);
    return true;
}

/* NULL when no file proves a format. */
static const TraceFormat *format_among(TextList files) {
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        for (size_t j = 0; j < files.count; j++)
            if (format_by_name(files.items[j]) == formats[i] &&
                proven_format(files.items[j]) == formats[i] &&
                file_suits(files.items[j], FOR_TRACE, &(Error){0}))
                return formats[i];
    return NULL;
}

/* NULL, with *err set, when there is no trace. */
static const TraceFormat *find_files(Arena *arena, const char *path, TraceRequest *request,
                                     Error *err) {
    if (!path_is_folder(path)) {
        const TraceFormat *proven = proven_format(path);
        *LIST_PUSH(arena, &request->files) = path;
        return !file_suits(path, FOR_TRACE, err) ? NULL : proven ? proven : formats[0];
    }
    Listing found = {0};
    bool listed = list_folder(arena, path, &found, err);
    /* Some trainers give each rank, or each profiling cycle, a folder of its own. */
    size_t inner_count = found.files.count == 0 ? found.folders.count : 0;
    for (size_t i = 0; listed && i < inner_count; i++)
        listed = list_folder(arena, found.folders.items[i], &found, err);
    TextList files = found.files;
    const TraceFormat *format = listed ? format_among(files) : NULL;
    if (listed && !format && found.unread && !file_suits(found.unread_path, FOR_TRACE, err))
        return NULL;
    if (listed && !format && files.count > 0) /* its reader says what is wrong */
        format = file_suits(files.items[0], FOR_TRACE, err) ? format_by_name(files.items[0]) : NULL;
    for (size_t i = 0; i < files.count; i++) {
        TextList *list =
            format_by_name(files.items[i]) == format ? &request->files : &request->beside;
        *LIST_PUSH(arena, list) = files.items[i];
    }
    if (listed && files.count == 0)
        error_write(err, STATUS_BAD_INPUT, path, NULL,
                    "no trace in this folder; it should hold PyTorch profiler files (.json or "
                    ".json.gz), Nsight Systems exports (.sqlite) or Chakra files (PREFIX.RANK.et)");
    return format;
}

bool recording_read(Arena *arena, const char *path, StepChoice choice, Recording *out, Error *err) {
    TraceRequest request = {.choice = choice};
    *out = (Recording){
        .path = path, .format = find_files(arena, path, &request, err), .hop_queue_bytes = NAN};
    Arena *scratch = arena_new();
    bool ok = out->format && out->format->read(arena, scratch, &request, out, err);
    arena_free(scratch);
    return ok;
}
