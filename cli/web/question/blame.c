#include "cli/web/question/blame.h"

#include <ctype.h>
#include <string.h>

#include "base/files/path.h"
#include "cli/web/question/wording.h"

bool is_listed(const cJSON *entries, const FormField *field) {
    const cJSON *entry;
    cJSON_ArrayForEach (entry, entries)
        if (field && strcmp(json_text(entry, "field"), field->id) == 0)
            return true;
    return false;
}

static bool is_marked(const Question *question, const FormField *field) {
    return is_listed(question->findings->errors, field);
}

static cJSON *add_entry(cJSON *list, const FormField *field, const char *message) {
    cJSON *entry = json_append_object(list);
    json_put(entry, "field", field ? cJSON_CreateString(field->id) : cJSON_CreateNull());
    json_add_text(entry, "message", "%s", message);
    return entry;
}

cJSON *complain(const Question *question, const FormField *field, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *message = arena_vprintf(question->arena, format, args);
    va_end(args);
    if (question->findings->status == STATUS_OK)
        question->findings->status = STATUS_BAD_INPUT;
    return add_entry(question->findings->errors, field, message);
}

cJSON *caution(const Question *question, const FormField *field, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *message = arena_vprintf(question->arena, format, args);
    va_end(args);
    return add_entry(question->findings->cautions, field, message);
}

cJSON *complain_of_file(const Question *question, const char *name, const char *message) {
    cJSON *entry = complain(question, NULL, "%s", message);
    json_add_text(entry, "file", "%s", name);
    return entry;
}

bool has_complaints(const Question *question) {
    return question->findings->errors->child != NULL;
}

static bool is_own_fault(const Error *err) {
    return strcmp(err->file, FORM_FAULT) == 0;
}

static const char *place_of(const Error *err) {
    return *err->key ? err->key : err->file;
}

static bool names(const Question *question, const Error *err, const FormField *field) {
    return is_own_fault(err) ? strcmp(err->key, field->id) == 0
                             : wording_names(question->arena, place_of(err), field);
}

/* One that the user chose, before any other. */
static const FormField *named_field(const Question *question, const Error *err) {
    const FormField *found = NULL;
    FOR_EACH_FIELD (field, question->form)
        if (question_has(question, field) && names(question, err, field) &&
            (!found || (!question_value(question, found) && question_value(question, field))))
            found = field;
    return found;
}

static const Upload *named_file(const Question *question, const Error *err) {
    const Upload *file = question_file(question, path_name(err->file));
    bool is_trace = question_is_of_trace(question) && names_match(err->file, TRACE_FOLDER);
    return is_trace ? question_job_file(question) : file;
}

static void mark(const Question *question, const FormField *field, const Error *err) {
    Arena *arena = question->arena;
    const char *reason = error_reason(err);
    const FormField *named = named_field(question, err);
    bool lacks_subject = wording_lacks_subject(arena, reason);
    const char *subject =
        named && !names(question, err, field ? field : named)
            ? arena_printf(arena, "%s%s", named->label, lacks_subject ? " " : ": ")
        : lacks_subject ? "it "
                        : "";
    if (!has_complaints(question))
        question->findings->status = err->status;
    if (is_marked(question, field))
        return;
    if (is_own_fault(err))
        complain(question, field, "%s", reason);
    else if (field && field->takes == ROLE_REQUESTS && named_file(question, err))
        complain(question, field, "%s", wording_of_file(question, err));
    else
        complain(question, field, "%s%s", subject, wording_plain(question, reason));
}

/* "add --set KEY=VALUE", where VALUE is in capitals, or an example, if only the user knows it. */
static void mark_wanted_fields(const Question *question, const Upload *file, const char *reason) {
    FOR_EACH_FIELD (field, question->form) {
        const char *setting =
            arena_printf(question->arena, "--set %s=", field->key ? field->key : "");
        const char *at = question_has(question, field) ? strstr(reason, setting) : NULL;
        if (!at || field->machine > 1 || is_marked(question, field))
            continue;
        at += strlen(setting);
        const char *value = arena_text(question->arena, at, strcspn(at, " ,;\n"));
        if (isupper((unsigned char)*value) || strstr(reason, "as in --set"))
            complain(question, field, "it is needed, since %s does not give it", file->name);
        else
            json_add_text(complain(question, field, "it must agree with %s", file->name), "remedy",
                          "%s", value);
    }
}

/* Measured runs clash with the form's fields, and so are told of in its words. */
static void mark_file(const Question *question, const Upload *file, const Error *err) {
    complain_of_file(question, file->name,
                     file->role == ROLE_MEASURED
                         ? arena_printf(question->arena, "%s%s%s", err->key, *err->key ? ": " : "",
                                        wording_plain(question, error_reason(err)))
                         : wording_of_file(question, err));
    mark_wanted_fields(question, file, error_reason(err));
    question->findings->status = err->status;
}

/* How surely a value is at fault, by what becomes of the error without it. */
typedef enum { INNOCENT, REWORDS, MOVES, MENDS, NAMED } Guilt;

static Guilt guilt_of(const Question *question, const FormField *field, Check check,
                      const void *context, const Error *err) {
    /* Another model or server would mend nearly anything. */
    bool is_preset = !field->detail && field->type >= TYPE_SWITCH && field->type != TYPE_FILE;
    if (!question_value(question, field) || (is_preset && !names(question, err, field)) ||
        strcmp(field->id, "model_base") == 0)
        return INNOCENT;
    Question without = question_copy(question);
    Error other;
    *question_slot(&without, field) = NULL;
    bool passes = check(&without, context, &other);
    if (!passes && strcmp(other.message, err->message) == 0)
        return INNOCENT;
    if (names(question, err, field))
        return NAMED;
    if (passes)
        return MENDS;
    if (names(question, &other, field)) /* as missing */
        return INNOCENT;
    return strcmp(place_of(&other), place_of(err)) != 0 ? MOVES : REWORDS;
}

/* False when no value is at fault. */
static bool take_out_culprits(Question *question, Check check, const void *context,
                              const Error *err) {
    const FormField *fields = question->form->fields.items;
    Guilt *guilts = ARENA_ARRAY(question->arena, Guilt, question->form->fields.count);
    Guilt most = INNOCENT;
    FOR_EACH_FIELD (field, question->form) {
        guilts[field - fields] = guilt_of(question, field, check, context, err);
        most = guilts[field - fields] > most ? guilts[field - fields] : most;
    }
    /* Of two typed values that clash, either may be the one that was just changed. */
    Guilt least = most == NAMED ? MENDS : most;
    for (Guilt guilt = most; guilt >= least && guilt != INNOCENT; guilt--)
        FOR_EACH_FIELD (field, question->form)
            if (guilts[field - fields] == guilt) {
                mark(question, field, err);
                *question_slot(question, field) = NULL;
            }
    return most != INNOCENT;
}

bool blame_check(Question *question, Check check, const void *context, const FormField *otherwise) {
    Error err;
    bool is_first = true;
    for (; !check(question, context, &err); is_first = false) {
        const FormField *named = named_field(question, &err);
        if (is_marked(question, named) && !question_value(question, named))
            return false;
        if (take_out_culprits(question, check, context, &err))
            continue;
        /* What is left may only follow from the values that were taken out. */
        if (has_complaints(question))
            return false;
        if (named_file(question, &err) && !named)
            mark_file(question, named_file(question, &err), &err);
        else
            mark(question, named ? named : otherwise, &err);
        return false;
    }
    return is_first;
}

static bool is_of_layout(const Error *err) {
    return text_starts_with(err->key, "parallel") || strcasestr(err->message, "memory");
}

static bool is_target(const FormField *field) {
    return field->key && text_starts_with(field->key, "workload.targets.");
}

static bool is_of_requests(const FormField *field) {
    return field_is_of_lengths(field) || field->takes == ROLE_REQUESTS;
}

static bool is_memory(const FormField *field) {
    return field->key && strcmp(field->key, "platform.device.memory") == 0;
}

static bool rejects_requests(const char *message) {
    return strstr(message, "rejected") || strstr(message, "longest requests");
}

static bool is_implicated(const FormField *field, const Error *err) {
    bool rejects = rejects_requests(err->message);
    return (field_is_of_layout(field) && is_of_layout(err)) ||
           (is_memory(field) && strcasestr(err->message, "out of memory")) ||
           (is_of_requests(field) && rejects) ||
           (is_target(field) && !rejects && strstr(err->message, "within its targets"));
}

/* The rows tell the cause only in words. */
static const char *unsized_fault(const FormField *field, const char *reasons) {
    if (is_target(field) && strstr(reasons, "target"))
        return "the model fits, but no number of these servers meets the targets; allow more time";
    if (is_of_requests(field) && rejects_requests(reasons))
        return "a request is longer than the model's context, or than the cache can hold; shorten "
               "it";
    if (is_memory(field) && (strstr(reasons, "needs at least") || strstr(reasons, "no layout")))
        return "no layout of this job fits in so little";
    return NULL;
}

bool blame_unsized(const Question *question, const cJSON *result, Marker *marker) {
    Text reasons = {.arena = question->arena};
    bool is_blamed = false;
    FOR_EACH (row, result, "techniques") {
        if (json_number(row, "gpus") > 0)
            return false;
        text_add(&reasons, json_text(row, "reason"));
    }
    FOR_EACH_FIELD (field, question->form) {
        const char *fault = unsized_fault(field, text_chars(&reasons));
        if (!fault || !question_value(question, field))
            continue;
        marker(question, field, "%s", fault);
        is_blamed = true;
    }
    return is_blamed;
}

/* Where a job that cannot run is marked when no value of the user's is to blame. */
static const FormField *likeliest_field(const Question *question) {
    return question->view == VIEW_COMPARE ? question_counts_field(question)
           : question->view == VIEW_SCALE && !question_is_of_trace(question)
               ? question_job_field(question)
               : NULL;
}

bool blame_error(const Question *question, const Error *err) {
    const FormField *named = named_field(question, err);
    if (strcmp(err->file, POINTS_FILE) == 0)
        named = question_points_field(question);
    if (err->status == STATUS_FAILED) {
        complain(question, NULL, "%s", err->message);
        question->findings->status = STATUS_FAILED;
        return false;
    }
    if (strcmp(err->key, "switch_ports") == 0 && question->view != VIEW_SIZE) {
        complain(question, question_counts_field(question),
                 "the network's switches have too few ports to join so many GPUs; choose fewer");
        return false;
    }
    const Upload *file = named_file(question, err);
    if (file && (file->role == ROLE_MEASURED || file->role == ROLE_BENCHMARK)) {
        mark_file(question, file, err);
        return false;
    }
    if (named && (is_own_fault(err) || !named->key || question_value(question, named))) {
        mark(question, named, err);
        return false;
    }
    FOR_EACH_FIELD (field, question->form)
        if (question_value(question, field) &&
            (wording_mentions(question->arena, error_reason(err), field) ||
             is_implicated(field, err)))
            mark(question, field, err);
    if (!has_complaints(question) && file)
        mark_file(question, file, err);
    if (!has_complaints(question))
        mark(question,
             named || err->status != STATUS_CANNOT_RUN ? named : likeliest_field(question), err);
    return false;
}
