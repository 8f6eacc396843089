/* The benchmark kit and the launch files of a scaling question, each as a zip archive. */
#include <minizip/zip.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "analysis/export/export.h"
#include "analysis/kit/folder.h"
#include "base/files/text.h"
#include "base/files/use.h"
#include "cli/web/errand.h"
#include "cli/web/question/answer.h"
#include "cli/web/question/blame.h"
#include "cli/web/question/settle.h"
#include "cli/web/question/wording.h"
#include "run/changes.h"

enum { MAX_KIT_FILE_BYTES = 1 << 20, MADE_ON_UNIX = 3 << 8 | 20 };

typedef struct {
    const char *name, *text;
} Entry;

typedef struct {
    const char *folder;
    LIST(Entry) entries;
    TextList notes;
} Archive;

static bool pack_kit(const Question *question, Settled *settled, Archive *out, Error *err) {
    Arena *arena = question->arena;
    Invocation invocation;
    cJSON *result;
    out->folder = OUTPUT_FOLDER;
    words_add(arena, &settled->words, "--kit", OUTPUT_FOLDER);
    if (!question_run(question, "Writing the kit", settled->words, &invocation, &result, err))
        return false;
    TextList names = kit_names(arena, OUTPUT_FOLDER);
    for (size_t i = 0; i < names.count; i++) {
        char *text;
        if (!file_read_text(arena, kit_path(arena, OUTPUT_FOLDER, names.items[i]),
                            MAX_KIT_FILE_BYTES, &text, err))
            return false;
        *LIST_PUSH(arena, &out->entries) = (Entry){names.items[i], text};
    }
    *LIST_PUSH(arena, &out->notes) = arena_printf(arena,
                                                  "Its jobs cost about %.1f GPU-hours. Drop the "
                                                  "logs and tables that they leave on this form.",
                                                  json_number(result, "kit.gpu_hours"));
    return true;
}

/* The layout that the answer has at that count. */
static bool replanned(const Question *question, const Settled *settled, Case *c, Error *err) {
    Invocation invocation;
    cJSON *result, *point;
    if (!question_run(question, "Finding the layout", settled->words, &invocation, &result, err))
        return false;
    cJSON_ArrayForEach (point, json_member(result, "points"))
        if (json_number(point, "gpus") == c->gpus)
            return case_with(question->arena, c, json_at(point, "set"), c, err);
    return CANNOT_RUN(err, "the job cannot run on %d GPUs", c->gpus);
}

/* With the batch or the load that `scale` gives that count. */
static bool case_at(const Question *question, const Settled *settled, int gpus, Case *out,
                    Error *err) {
    const ScaleQuestion *scaling = &settled->scaling;
    *out = scaling->c;
    out->gpus = gpus;
    return scaling->rule->adapt(question->arena, scaling, out, &(double){1}, err) &&
           (!question_is_on(question, "replan") || replanned(question, settled, out, err));
}

static bool pack_launch(const Download *download, const Settled *settled, Archive *out,
                        Error *err) {
    const Question *question = download->question;
    Arena *arena = question->arena;
    const LaunchTarget *target;
    Launch launch;
    Case c;
    int gpus = 0;
    for (size_t i = 0; i < settled->scaling.count_count; i++)
        if (strcmp(arena_printf(arena, "%d", settled->scaling.counts[i]), download->gpus) == 0)
            gpus = settled->scaling.counts[i];
    if (gpus == 0)
        return BAD_INPUT(err, NULL, NULL, "launch files are for one of the GPU counts; name it");
    if (!launch_target_named(arena, download->what, &target, err) ||
        !case_at(question, settled, gpus, &c, err) ||
        !export_launch(question->runner.memo, &c, target, &launch, err))
        return false;
    out->folder = arena_printf(arena, "%s-%d-gpus", target->name, gpus);
    for (size_t i = 0; i < launch.files.count; i++)
        *LIST_PUSH(arena, &out->entries) =
            (Entry){launch.files.items[i].name, text_chars(launch.files.items[i].text)};
    *LIST_PUSH(arena, &out->notes) = target->how_to_start;
    for (size_t i = 0; i < launch.not_exported.count; i++)
        *LIST_PUSH(arena, &out->notes) =
            arena_printf(arena, "Not exported: %s", launch.not_exported.items[i]);
    return true;
}

static bool add_entry(Arena *arena, zipFile zip, const char *folder, Entry entry) {
    const char *text = errand_without_folder(arena, entry.text);
    struct tm now;
    localtime_r(&(time_t){time(NULL)}, &now);
    zip_fileinfo facts = {
        .tmz_date = {now.tm_sec, now.tm_min, now.tm_hour, now.tm_mday, now.tm_mon, now.tm_year},
        .external_fa = (uLong)(S_IFREG | (text_starts_with(text, "#!") ? 0755 : 0644)) << 16};
    return zipOpenNewFileInZip4(zip, arena_printf(arena, "%s/%s", folder, entry.name), &facts, NULL,
                                0, NULL, 0, NULL, Z_DEFLATED, Z_DEFAULT_COMPRESSION, 0, -MAX_WBITS,
                                DEF_MEM_LEVEL, Z_DEFAULT_STRATEGY, NULL, 0, MADE_ON_UNIX,
                                0) == ZIP_OK &&
           zipWriteInFileInZip(zip, text, (unsigned)strlen(text)) == ZIP_OK &&
           zipCloseFileInZip(zip) == ZIP_OK;
}

/* In hexadecimal, so that it travels in the same JSON as the progress and the notes. No dropped
 * file's name starts with a dot. */
static bool add_zip(Arena *arena, const Archive *archive, cJSON *body, Error *err) {
    static const char path[] = ".archive.zip";
    zipFile zip = zipOpen(path, APPEND_STATUS_CREATE);
    bool written = zip != NULL;
    int descriptor;
    for (size_t i = 0; written && i < archive->entries.count; i++)
        written = add_entry(arena, zip, archive->folder, archive->entries.items[i]);
    if (!zip || zipClose(zip, NULL) != ZIP_OK || !written)
        return FAILED(err, "the archive cannot be written; start prerun ui with another TMPDIR");
    if (!input_file_open(path, &descriptor, err))
        return false;
    const char *bytes = read_from(arena, descriptor, 0);
    Text hex = {.arena = arena};
    for (off_t i = 0, length = lseek(descriptor, 0, SEEK_END); i < length; i++)
        text_printf(&hex, "%02x", (unsigned char)bytes[i]);
    close(descriptor);
    cJSON_AddStringToObject(body, "zip_hex", text_chars(&hex));
    return true;
}

unsigned question_download(Arena *arena, void *context, cJSON *body) {
    const Download *download = context;
    Question *question = download->question;
    Settled settled;
    Archive archive = {0};
    Error err;
    question->view = VIEW_SCALE;
    if (!question_settle(arena, question, &settled))
        return question_refusal(question, body);
    if (!(strcmp(download->what, "kit") == 0 ? pack_kit(question, &settled, &archive, &err)
                                             : pack_launch(download, &settled, &archive, &err)) ||
        !add_zip(arena, &archive, body, &err)) {
        question->findings->status = err.status;
        complain(question, NULL, "%s", wording_about_file(question, error_reason(&err)));
        return question_refusal(question, body);
    }
    json_add_text(body, "name", "%s.zip", archive.folder);
    cJSON *files = cJSON_AddArrayToObject(body, "files"),
          *notes = cJSON_AddArrayToObject(body, "notes");
    for (size_t i = 0; i < archive.entries.count; i++)
        json_append_text(files, "%s", archive.entries.items[i].name);
    for (size_t i = 0; i < archive.notes.count; i++)
        json_append_text(notes, "%s", wording_about_file(question, archive.notes.items[i]));
    return MHD_HTTP_OK;
}
