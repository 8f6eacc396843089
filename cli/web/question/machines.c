#include "cli/web/question/machines.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "cli/web/question/blame.h"
#include "cli/web/question/counts.h"
#include "cli/web/question/job.h"
#include "cli/web/question/wording.h"
#include "run/changes.h"

enum { USUAL_GPUS = 16, MOST_SUGGESTED_GPUS = 1 << 17 }; /* two servers, so that a network counts */

typedef LIST(Question) Machines;

static Machines machines_of(const Question *question) {
    Machines machines = {0};
    Question on = *question;
    for (on.machine = 1; on.machine <= MOST_MACHINES; on.machine++)
        if (question_has_machine(question, on.machine))
            *LIST_PUSH(question->arena, &machines) = on;
    return machines;
}

static const FormField *server_field(const Question *on) {
    return form_machine_field(on->form, "server", on->machine);
}

const char *machine_name(const Question *question) {
    Text name = {.arena = question->arena};
    text_add(&name, question_server(question));
    FOR_EACH_FIELD (field, question->form) {
        const char *value = question_value(question, field);
        if (field->machine != question->machine || !(field->key || field->type == TYPE_FILE) ||
            !value)
            continue;
        if (field->type >= TYPE_SWITCH)
            text_printf(&name, ", %s", value);
        else
            text_printf(&name, ", %c%s %s",
                        islower(field->label[1]) ? tolower(field->label[0]) : field->label[0],
                        field->label + 1, value);
    }
    return text_chars(&name);
}

void machines_check_differ(const Question *question) {
    Machines machines = machines_of(question);
    for (size_t later = 1; later < machines.count; later++)
        for (size_t earlier = 0; earlier < later; earlier++) {
            const Question *a = &machines.items[earlier], *b = &machines.items[later];
            if (strcmp(machine_name(a), machine_name(b)) != 0)
                continue;
            complain(question, server_field(b),
                     "this is the same as machine %d; choose another server, or change one of its "
                     "details",
                     a->machine);
            break;
        }
}

/* A key below `device` needs the device beside it, or it would replace the server's whole. */
static bool written_out(const Question *on, const cJSON *set, const char **out, Error *err) {
    Arena *arena = on->arena;
    Case whole = {0};
    if (!platform_source(arena, question_server(on), &whole.platform, err))
        return false;
    bool is_import =
        !form_preset(arena, "platforms", question_server(on)) &&
        !cJSON_IsTrue(json_at(question_file(on, question_server(on))->about, "is_json"));
    cJSON *json = json_new_object(arena);
    json_add_text(json, "name", "%s", machine_name(on));
    json_add_text(json, is_import ? "import" : "base", "%s", question_server(on));
    if (!case_with(arena, &whole, set, &whole, err))
        return false;
    const cJSON *item;
    cJSON_ArrayForEach (item, set) {
        const char *key = item->string + strlen("platform.");
        key = arena_text(arena, key, strcspn(key, "."));
        json_add_copy(json, key, json_member(whole.platform.json, key));
    }
    *out = json_print(arena, json, false);
    return true;
}

bool machines_add_words(const Question *question, TextList *words, Error *err) {
    Machines machines = machines_of(question);
    bool any_calibrated = false;
    for (int machine = 1; machine <= MOST_MACHINES; machine++)
        any_calibrated |= question->calibrations[machine] != NULL;
    for (const Question *on = machines.items; on < machines.items + machines.count; on++) {
        const cJSON *set = machine_settings(on);
        const char *argument = question_server(on);
        bool is_plain = !set->child && strcmp(machine_name(on), argument) == 0;
        if (!is_plain && !written_out(on, set, &argument, err))
            return false;
        words_add(question->arena, words, "--platform", argument);
        const char *calibration = question->calibrations[on->machine];
        if (any_calibrated)
            words_add(question->arena, words, "--calibration",
                      calibration ? calibration : NO_CALIBRATION);
    }
    return true;
}

static size_t machines_that_fit(Machines machines, const FormJob *job, int gpus) {
    size_t count = 0;
    for (size_t i = 0; i < machines.count; i++)
        count += counts_fit_any_layout(&machines.items[i], job, gpus);
    return count;
}

static size_t machines_that_have(Machines machines, const FormJob *job, int gpus) {
    size_t count = 0;
    for (size_t i = 0; i < machines.count; i++) {
        PreparedCase prepared;
        if (!question_prepare(&machines.items[i], job, 0, &prepared, &(Error){0}))
            continue;
        int most = platform_most_gpus(prepared.platform);
        count += most == 0 || gpus <= most;
    }
    return count;
}

/* After a file's own count, upwards first: only a small cluster or a small batch sends it down. */
static int gpus_to_train(Machines machines, const FormJob *job) {
    GpuCounts order = {0};
    if (job->written_gpus)
        *LIST_PUSH(machines.items->arena, &order) = job->written_gpus;
    for (int gpus = USUAL_GPUS; gpus <= MOST_SUGGESTED_GPUS; gpus *= 2)
        *LIST_PUSH(machines.items->arena, &order) = gpus;
    for (int gpus = USUAL_GPUS / 2; gpus >= 1; gpus /= 2)
        *LIST_PUSH(machines.items->arena, &order) = gpus;
    int best = USUAL_GPUS;
    size_t most = 0;
    for (size_t i = 0; i < order.count; i++) {
        if (machines_that_have(machines, job, order.items[i]) <= most)
            continue;
        size_t fitting = machines_that_fit(machines, job, order.items[i]);
        best = fitting > most ? order.items[i] : best;
        most = fitting > most ? fitting : most;
    }
    return best;
}

int machines_suggest_gpus(const Question *question, const FormJob *job) {
    Machines machines = machines_of(question);
    PreparedCase prepared;
    if (question_is_of_trace(question))
        return question_prepare(question, job, 0, &prepared, &(Error){0}) ? prepared.c.gpus : 1;
    if (question->task == TASK_TRAINING)
        return gpus_to_train(machines, job);
    double most = 1;
    for (size_t i = 0; i < machines.count; i++)
        most = fmax(most, job_fewest_gpus(&machines.items[i], job));
    return (int)most;
}

bool machines_review_gpus(const Question *question, const FormJob *job, int gpus) {
    Machines machines = machines_of(question);
    if (question->task != TASK_TRAINING || question_is_of_trace(question) ||
        machines_that_fit(machines, job, gpus) > 0)
        return true;
    int near = 1 << (int)round(log2(gpus));
    if (machines_that_fit(machines, job, near) < machines.count)
        near = gpus_to_train(machines, job);
    question->findings->status = STATUS_CANNOT_RUN;
    if (machines_that_fit(machines, job, near) == 0) {
        complain(question, form_field(question->form, "model"),
                 "no layout of this job fits on any count of these machines' GPUs");
        return false;
    }
    cJSON *entry = complain(question, question_counts_field(question),
                            "no layout of this job divides and fits on %d GPU%s; on %d one does",
                            gpus, gpus == 1 ? "" : "s", near);
    json_add_text(entry, "remedy", "%d", near);
    return false;
}

void machines_note_skipped(const Question *question, const cJSON *result) {
    Machines machines = machines_of(question);
    const cJSON *skipped;
    cJSON_ArrayForEach (skipped, json_at(result, "skipped"))
        for (const Question *on = machines.items; on < machines.items + machines.count; on++) {
            const char *reason = json_text(skipped, "reason");
            const char *server = arena_printf(on->arena, "%s: ", question_server(on));
            const FormField *memory = form_machine_field(on->form, "gpu_memory", on->machine);
            bool lacks_memory = question_value(on, memory) && strstr(reason, "out of memory");
            if (strcmp(json_text(skipped, "name"), machine_name(on)) == 0)
                caution(question, lacks_memory ? memory : server_field(on),
                        "this machine is left out: %s",
                        wording_plain(
                            on, reason + (text_starts_with(reason, server) ? strlen(server) : 0)));
        }
}
