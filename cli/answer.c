/* From an Invocation to its result and its report. */
#include "cli/command.h"
#include "reports/render.h"

/* A shard's result is its finished cases. */
static bool answer_with_journal(const Invocation *asked, cJSON **result, Error *err) {
    const char *shard = flag_value(asked, "--shard");
    const char *journal = flag_value(asked, "--resume");
    const char *folder = flag_value(asked, "--meet");
    Invocation invocation = *asked;
    Runner *runner = &invocation.runner;
    if (shard && (flag_value(asked, "--html") || flag_value(asked, "--csv")))
        return BAD_INPUT(err, NULL, "--shard",
                         "a part has no report; give --html or --csv to `prerun merge`");
    if (folder && !shard)
        return BAD_INPUT(err, NULL, "--meet", "is for the parts of a sweep; add --shard I/N");
    if (((shard || journal) && !journal_open(asked->arena, journal, &runner->journal, err)) ||
        (shard && !shard_open(asked->arena, shard, folder, invocation_words(asked), runner->journal,
                              &runner->shard, err)))
        return false;
    *result = shards_answer(runner->shard);
    bool answered = *result || invocation.command->answer(&invocation, result, err);
    if (!answered && !shard_outlives(runner->shard, err))
        return false;
    shards_warn(runner->shard, *result);
    return !shard || shard_close(runner->shard, answered ? *result : NULL, result, err);
}

bool invocation_answer(const Invocation *invocation, cJSON **result, Error *err) {
    *result = NULL;
    if (!answer_with_journal(invocation, result, err))
        return false;
    const char *non_finite = *result ? json_find_non_finite(invocation->arena, *result) : NULL;
    if (non_finite)
        return FAILED(err,
                      "the result's %s is not a finite number, so none of it can be trusted; "
                      "this is a fault in prerun",
                      non_finite);
    return true;
}

Document *invocation_report(const Invocation *invocation, const cJSON *result) {
    Document *document = document_new(invocation->arena);
    if (invocation->command->report && !flag_value(invocation, "--shard")) {
        invocation->command->report(result, document);
        document_add_notes(document, result);
    } else {
        document_title(document, "%s", invocation_line(invocation));
        document_code(document, "%s", json_print(invocation->arena, result, true));
    }
    return document;
}
