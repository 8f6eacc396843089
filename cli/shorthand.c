#include "cli/shorthand.h"

const Shorthand latency_shorthands[] = {
    {"--ttft", "workload.targets.ttft", QUANTITY_DURATION},
    {"--itl", "workload.targets.itl", QUANTITY_DURATION},
    {0},
};

bool flag_quantity(const Invocation *invocation, const char *name, Quantity quantity, double *out,
                   Error *err) {
    const char *text = flag_value(invocation, name);
    if (!text)
        return true;
    if (!quantity_parse(quantity, text, NULL, name, out, err))
        return false;
    return *out > 0 || BAD_INPUT(err, NULL, name, "must be above 0");
}

bool shorthands_apply(const Invocation *invocation, const Shorthand *shorthands, Case *c,
                      Error *err) {
    Arena *arena = invocation->arena;
    for (const Shorthand *row = shorthands; row->flag; row++) {
        double value = 0;
        if (!flag_quantity(invocation, row->flag, row->quantity, &value, err))
            return false;
        bool plain = row->quantity == QUANTITY_NUMBER || row->quantity == QUANTITY_COUNT;
        if (value > 0 && !(plain ? case_set_number(arena, c, row->key, value, err)
                                 : case_set(arena, c, row->key,
                                            quantity_exact_text(arena, row->quantity, value), err)))
            return false;
    }
    return true;
}

bool flag_effort(const Invocation *invocation, double *out, Error *err) {
    *out = 1;
    return flag_number(invocation, "--effort", 1e-6, 1e6, out, err);
}
