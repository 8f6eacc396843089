/* From an Invocation to its result and its report. */
#include "cli/command.h"
#include "reports/render.h"

bool invocation_answer(const Invocation *invocation, cJSON **result, Error *err) {
    *result = NULL;
    if (!invocation->command->answer(invocation, result, err))
        return false;
    const char *non_finite = *result ? json_find_non_finite(invocation->arena, *result) : NULL;
    if (non_finite)
        return FAILED(err, "the result's %s is not a finite number, so none of it can be trusted; "
                           "this is a fault in prerun", non_finite);
    return true;
}

Document *invocation_report(const Invocation *invocation, const cJSON *result) {
    Document *document = document_new(invocation->arena);
    if (invocation->command->report) {
        invocation->command->report(result, document);
        document_add_notes(document, result);
    } else {
        document_title(document, "%s", invocation_line(invocation));
        document_code(document, "%s", json_print(invocation->arena, result, true));
    }
    return document;
}
