#include "cli/web/question/answer.h"

#include <string.h>

#include "cli/web/question/blame.h"
#include "cli/web/question/hints.h"
#include "cli/web/question/job.h"
#include "cli/web/question/machines.h"
#include "cli/web/question/settle.h"
#include "cli/web/question/wording.h"
#include "cli/web/reply.h"
#include "reports/render.h"

unsigned question_refusal(const Question *question, cJSON *body) {
    const cJSON *lesser;
    cJSON_ArrayForEach (lesser, question->findings->cautions)
        cJSON_AddItemToArray(question->findings->errors, cJSON_Duplicate(lesser, true));
    json_add_copy(body, "errors", question->findings->errors);
    json_add_copy(body, "form", question->findings->form);
    Status status = question->findings->status;
    return status == STATUS_BAD_INPUT    ? MHD_HTTP_BAD_REQUEST
           : status == STATUS_CANNOT_RUN ? MHD_HTTP_UNPROCESSABLE_CONTENT
                                         : MHD_HTTP_INTERNAL_SERVER_ERROR;
}

/* Those that only a simulation could tell. */
static void note_skipped_counts(const Question *question, const cJSON *result) {
    const cJSON *skipped = json_at(result, "skipped.0");
    if (skipped && !is_listed(question->findings->cautions, question_counts_field(question)))
        caution(question, question_counts_field(question),
                "%.0f GPU%s cannot run this job: %s. The nearest that can is %.0f",
                json_number(skipped, "gpus"), json_number(skipped, "gpus") == 1 ? "" : "s",
                wording_plain(question, json_text(skipped, "reason")),
                json_number(skipped, "nearest_gpus"));
}

static void review_size(const Question *question, FormJob *job, const cJSON *result) {
    job_adopt_defaults(question, result, job);
    hints_add(question, job, true, 0);
    blame_unsized(question, result, caution);
    cJSON *reasons = json_member(question->findings->form, "reasons");
    const cJSON *row;
    cJSON_ArrayForEach (row, json_at(result, "techniques"))
        if (json_at(row, "reason"))
            json_add_text(reasons, json_text(row, "name"), "%s",
                          wording_plain(question, json_text(row, "reason")));
    if (json_at(result, "deadline.reason"))
        caution(question, form_field(question->form, "deadline"), "it is out of reach: %s",
                wording_plain(question, json_text(result, "deadline.reason")));
}

/* A note of the result that says that something typed is ignored, or out of the ordinary. */
static bool is_about(const Question *question, const char *note, const FormField *field) {
    Arena *arena = question->arena;
    if (!question_value(question, field) || (question->view == VIEW_COMPARE && field->machine > 0))
        return false;
    if (text_starts_with(note, "The measurement"))
        return field == question_points_field(question);
    bool lists_keys = strstr(note, "no effect") != NULL;
    return wording_mentions(arena, arena_text(arena, note, strcspn(note, lists_keys ? ";" : " ")),
                            field);
}

static void mark_notes(const Question *question, const cJSON *result) {
    FOR_EACH_FIELD (field, question->form) {
        FOR_EACH (note, result, "warnings")
            if (is_about(question, note->valuestring, field))
                caution(question, field, "%s", wording_in_report(question, note->valuestring));
        FOR_EACH (note, result, "assumptions")
            if (strstr(note->valuestring, "no effect") &&
                is_about(question, note->valuestring, field))
                caution(question, field, "%s", wording_in_report(question, note->valuestring));
        if (field_is_of_layout(field) && question_value(question, field) &&
            cJSON_HasObjectItem(json_at(result, "points.0.set"), field->key))
            caution(question, field,
                    "the search finds its own layout at each count, and yours is only compared "
                    "with it");
    }
}

/* What stands at a field is not said again below. The command's nearest count may also differ from
 * the form's, which can lower a micro-batch that it suggested. */
static const char *in_forms_words(const void *context, const char *prose) {
    const Question *question = context;
    const char *plain = wording_in_report(question, prose);
    const char *advice = strstr(prose, " (the nearest that works");
    const char *count =
        advice ? arena_text(question->arena, prose, (size_t)(advice - prose)) : NULL;
    FOR_EACH (entry, question->findings->cautions, "") {
        if (strcmp(json_text(entry, "message"), plain) == 0)
            return "";
        if (count && strstr(json_text(entry, "message"), count))
            return arena_printf(question->arena, "%s; see “%s”", count,
                                question_counts_field(question)->label);
    }
    return plain;
}

unsigned question_answer(Arena *arena, void *context, cJSON *body) {
    Question *question = context;
    Settled settled;
    Invocation invocation;
    cJSON *result;
    Error err;
    if (!question_settle(arena, question, &settled))
        return question_refusal(question, body);
    if (!question_run(question, "Simulating", settled.words, &invocation, &result, &err)) {
        blame_error(question, &err);
        return question_refusal(question, body);
    }
    if (question->view == VIEW_SIZE)
        review_size(question, &settled.job, result);
    else if (question->view == VIEW_SCALE)
        note_skipped_counts(question, result);
    else
        machines_note_skipped(question, result);
    mark_notes(question, result);
    text_add(&settled.before, invocation_line(&invocation));
    const char *line = text_chars(&settled.before);
    cJSON_AddStringToObject(body, "command", line);
    Document *report = invocation_report(&invocation, result);
    cJSON_AddStringToObject(body, "page", document_html(report, line));
    document_reword(report, in_forms_words, question);
    cJSON_AddStringToObject(body, "shown_page", document_html(report, line));
    json_add_copy(body, "result", result);
    json_add_copy(body, "cautions", question->findings->cautions);
    json_add_copy(body, "form", question->findings->form);
    return MHD_HTTP_OK;
}
