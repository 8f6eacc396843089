#include "cli/web/question/evidence.h"

#include <string.h>

#include "analysis/scale/measured_file.h"
#include "base/files/write.h"
#include "cli/web/question/command.h"
#include "cli/web/question/hints.h"
#include "cli/web/question/values.h"

static Files files_in_use(const Question *question, FileRole role) {
    Files files = {0};
    for (size_t i = 0; i < question->files.count; i++)
        if (question->files.items[i]->role == role &&
            !file_unused_for(question, question->files.items[i]))
            *LIST_PUSH(question->arena, &files) = question->files.items[i];
    return files;
}

bool evidence_calibrate(Question *question, Text *before, Error *err) {
    Arena *arena = question->arena;
    Files given = files_in_use(question, ROLE_CALIBRATION);
    Files logs = files_in_use(question, ROLE_BENCHMARK);
    question->calibration = given.count > 0 ? given.items[0]->name : NULL;
    if (logs.count == 0)
        return true;
    TextList words = {0};
    Invocation invocation;
    cJSON *result;
    words_add(arena, &words, "calibrate", NULL);
    for (size_t i = 0; i < logs.count; i++)
        words_add(arena, &words, logs.items[i]->name, NULL);
    words_add_machine(question, &words);
    if (question->calibration)
        words_add(arena, &words, "--calibration", question->calibration);
    words_add(arena, &words, "--out", CALIBRATION_FILE);
    if (!question_run(question, "Calibrating", words, &invocation, &result, err))
        return false;
    question->calibration = CALIBRATION_FILE;
    text_printf(before, "%s >&2 && ", invocation_line(&invocation));
    hints_add_fit(question, logs.items[logs.count - 1], result);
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
