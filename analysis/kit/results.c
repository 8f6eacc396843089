#include "analysis/kit/results.h"

#include <string.h>

#include "analysis/kit/folder.h"
#include "analysis/measurements/formats.h"
#include "base/files/signs.h"
#include "base/files/text.h"

enum { MAX_LOG_BYTES = 256 << 20, QUOTED_BYTES = 160 };

typedef struct {
    const char *name;
    KitKind kind;
    int gpus;
    bool left_something, has_table;
} Expected;

typedef struct {
    const Measurements *folder;
    LIST(Expected) jobs;
    KitResults *results;
    TextList faults; /* what is missing, or of no use */
} Reader;

#define NOTE_FAULT(reader, ...)                                                                    \
    (*LIST_PUSH((reader)->folder->arena, &(reader)->faults) =                                      \
         arena_printf((reader)->folder->arena, __VA_ARGS__))

static bool read_manifest(Reader *reader, Error *err) {
    Arena *arena = reader->folder->arena;
    const char *path = kit_path(arena, reader->folder->path, KIT_MANIFEST);
    cJSON *manifest;
    if (!json_read(arena, path, &manifest, err))
        return false;
    bool is_whole =
        json_number(manifest, "format") == 1 && cJSON_IsArray(json_at(manifest, "jobs"));
    for (const cJSON *job = json_at(manifest, "jobs.0"); is_whole && job; job = job->next) {
        const char *name = json_text(job, "name");
        int kind = name_index(json_text(job, "kind"), kit_kind_names);
        double gpus = json_number(job, "gpus");
        is_whole = *name && kind >= 0 && gpus >= 1 && gpus <= MAX_FABRIC_GPUS;
        if (is_whole)
            *LIST_PUSH(arena, &reader->jobs) =
                (Expected){.name = name,
                           .kind = (KitKind)kind,
                           .gpus = (int)gpus,
                           .has_table = path_exists(kit_path(arena, reader->folder->path,
                                                             arena_printf(arena, "%s.csv", name)))};
    }
    return is_whole || BAD_INPUT(err, path, NULL,
                                 "is not as `scale --kit` wrote it; write the kit again in a new "
                                 "folder, and copy this file from there");
}

/* NULL for a file that the user has added. */
static Expected *job_that_left(const Reader *reader, const char *name) {
    for (size_t i = 0; i < reader->jobs.count; i++) {
        size_t length = strlen(reader->jobs.items[i].name);
        if (strncmp(name, reader->jobs.items[i].name, length) == 0 && name[length] == '.')
            return &reader->jobs.items[i];
    }
    return NULL;
}

/* Which often says why the job failed. */
static const char *last_line(Arena *arena, const char *text) {
    const char *whole = text_trimmed(arena, text), *end = strrchr(whole, '\n');
    char *line = arena_printf(arena, "%.*s", QUOTED_BYTES, end ? end + 1 : whole);
    for (char *c = line; *c; c++)
        *c = (char)((unsigned char)*c < ' ' ? ' ' : *c);
    return *line ? arena_printf(arena, "it ends with \"%s\"", text_as_utf8(arena, line))
                 : "it is empty";
}

static bool is_nccl_log_usable(Reader *reader, const Expected *job, const Measurements *file,
                               bool has_end) {
    const NcclTest *test = file->network.tests.items;
    if (job && job->kind == KIT_NCCL && test->gpus == 1) {
        NOTE_FAULT(reader,
                   "%s is left out: each task ran alone. Build nccl-tests with MPI=1, and set "
                   "SLURM_MPI_TYPE if srun needs it.",
                   file->path);
        return false;
    }
    if (!has_end)
        NOTE_FAULT(reader, "%s was cut short; the sizes that it reached are used.", file->path);
    return true;
}

static bool read_file(Reader *reader, const char *name, Error *err) {
    Arena *arena = reader->folder->arena;
    Expected *job = job_that_left(reader, name);
    Measurements file = *reader->folder;
    file.path = kit_path(arena, reader->folder->path, name);
    bool is_table = text_ends_with(name, ".csv"), is_own_job = job && job->kind == KIT_JOB;
    if (job) {
        job->left_something = true;
        file.gpus = job->gpus;
    }
    if (!is_table && is_own_job && job->has_table)
        return true; /* what the user recorded stands for the log */
    char *text = "";
    Error why;
    bool is_text = is_table || file_read_text(arena, file.path, MAX_LOG_BYTES, &text, &why);
    bool is_of_workload = is_table || measurements_are_of_workload(&file, text);
    if (is_of_workload && !file.kind) {
        NOTE_FAULT(reader, "%s is left out: it measures your own job, and so needs --workload.",
                   file.path);
    } else if (!is_of_workload && is_own_job) {
        NOTE_FAULT(reader,
                   "%s has no figure that prerun can read; `bash %s%s` says how to record it.",
                   file.path, job->name, KIT_SCRIPT_ENDING);
    } else if (is_text && !is_of_workload && !probe_log_recognise(&file, text) &&
               !looks_like_nccl_log(text)) {
        NOTE_FAULT(reader, "%s has no result: %s.", file.path, last_line(arena, text));
    } else if (!is_text || !measurements_read(&file, &why)) {
        if (is_table) { /* which no job can have cut short */
            *err = why;
            return false;
        }
        NOTE_FAULT(reader, "%s is left out: %s.", file.path, error_reason(&why));
    } else if (file.network.tests.count == 0 ||
               is_nccl_log_usable(reader, job, &file, strstr(text, "Avg bus bandwidth") != NULL)) {
        for (size_t i = 0; job && i < file.runs.count; i++)
            if (file.runs.items[i].gpus == 0)
                file.runs.items[i].gpus = job->gpus;
        *LIST_PUSH(arena, reader->results) = file;
    }
    return true;
}

static void note_missing(Reader *reader) {
    Text missing = {.arena = reader->folder->arena};
    for (size_t i = 0; i < reader->jobs.count; i++)
        if (!reader->jobs.items[i].left_something)
            text_printf(&missing, "%s%s" KIT_SCRIPT_ENDING, missing.length > 0 ? ", " : "",
                        reader->jobs.items[i].name);
    if (missing.length > 0)
        NOTE_FAULT(reader, "Results are missing from %s.", text_chars(&missing));
}

bool kit_read_results(const Measurements *folder, KitResults *out, Error *err) {
    *out = (KitResults){0};
    Reader reader = {.folder = folder, .results = out};
    if (!read_manifest(&reader, err))
        return false;
    TextList names = kit_names(folder->arena, folder->path);
    for (size_t i = 0; i < names.count; i++)
        if ((text_ends_with(names.items[i], ".log") || text_ends_with(names.items[i], ".csv")) &&
            !read_file(&reader, names.items[i], err))
            return false;
    note_missing(&reader);
    if (out->count == 0)
        error_write(err, STATUS_BAD_INPUT, folder->path, NULL,
                    "this kit has no measurement yet; its README.md says how to run the jobs.");
    for (size_t i = 0; i < reader.faults.count; i++)
        if (out->count == 0)
            error_append(err, " %s", reader.faults.items[i]);
        else
            result_warn(folder->result, "%s", reader.faults.items[i]);
    return out->count > 0;
}
