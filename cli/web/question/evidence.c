#include "cli/web/question/evidence.h"

#include <string.h>

#include "analysis/scale/measured_file.h"
#include "base/files/write.h"
#include "cli/web/question/command.h"
#include "cli/web/question/hints.h"
#include "cli/web/question/parts.h"
#include "cli/web/question/values.h"

/* In a comparison, those of the question's machine. */
static Files files_in_use(const Question *question, FileRole role) {
    Files files = {0};
    for (size_t i = 0; i < question->files.count; i++) {
        const Upload *file = question->files.items[i];
        if (file->role == role && !file_unused_for(question, file) &&
            (question->view != VIEW_COMPARE || file_is_given_to(question, file, question->machine)))
            *LIST_PUSH(question->arena, &files) = file;
    }
    return files;
}

static bool calibrate_machine(const Question *on, Text *before, const char **path, Error *err) {
    Arena *arena = on->arena;
    Files given = files_in_use(on, ROLE_CALIBRATION), logs = files_in_use(on, ROLE_BENCHMARK);
    *path = given.count > 0 ? given.items[0]->name : NULL;
    if (logs.count == 0)
        return true;
    TextList words = {0};
    Invocation invocation;
    cJSON *result;
    words_add(arena, &words, "calibrate", NULL);
    for (size_t i = 0; i < logs.count; i++)
        words_add(arena, &words, logs.items[i]->name, NULL);
    words_add_machine(on, &words);
    if (*path)
        words_add(arena, &words, "--calibration", *path);
    *path = arena_printf(arena, CALIBRATION_STEM "%d.json", on->machine);
    words_add(arena, &words, "--out", *path);
    if (!question_run(on, "Calibrating", words, &invocation, &result, err))
        return false;
    text_printf(before, "%s >&2 && ", invocation_line(&invocation));
    hints_add_fit(on, logs.items[logs.count - 1], result);
    return true;
}

bool evidence_calibrate(Question *question, Text *before, Error *err) {
    Question on = *question;
    for (on.machine = 1; on.machine <= MOST_MACHINES; on.machine++)
        if (question_has_machine(question, on.machine) &&
            !calibrate_machine(&on, before, &question->calibrations[on.machine], err))
            return false;
    return true;
}

/* Through the reader of `scale`, which refuses runs of another job. */
static bool add_runs(const Question *question, ScaleQuestion scaling, const Upload *file,
                     cJSON *rows, Error *err) {
    cJSON *result = result_new(question->arena);
    MeasuredList runs;
    scaling.measured_path = file->name;
    if (!scale_read_measured(question->arena, &scaling, &runs, result, err))
        return false;
    hints_add_warnings(question, file, result);
    for (const Measured *run = runs.items; run < runs.items + runs.count; run++)
        JSON_ADD_NUMBERS(json_append_object(rows), {"gpus", run->at},
                         {scaling.rule->metrics[run->metric].key, run->value});
    return true;
}

bool evidence_points(const Question *question, const ScaleQuestion *scaling, Text *before,
                     const char **path, Error *err) {
    Arena *arena = question->arena;
    const FormField *field = question_points_field(question);
    const char *typed = question_value(question, field);
    Files files = files_in_use(question, ROLE_MEASURED);
    *path = files.count > 0 ? files.items[0]->name : NULL;
    if (!typed && files.count <= 1)
        return true;
    cJSON *rows = json_adopt(arena, cJSON_CreateArray());
    for (size_t i = 0; i < files.count; i++)
        if (!add_runs(question, *scaling, files.items[i], rows, err))
            return false;
    TypedPoints points = typed ? values_points(arena, field, typed) : (TypedPoints){0};
    for (size_t i = 0; i < points.count; i++)
        JSON_ADD_NUMBERS(json_append_object(rows), {"gpus", points.items[i].gpus},
                         {scaling->rule->metrics[0].key, points.items[i].figure});
    const char *text = json_print(arena, rows, false);
    text_add(before, "printf %s ");
    text_add_shell_word(before, text);
    text_add(before, " > " POINTS_FILE " && ");
    *path = POINTS_FILE;
    return file_write(POINTS_FILE, text, strlen(text), err);
}
