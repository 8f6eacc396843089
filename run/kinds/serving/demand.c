#include "run/kinds/serving/demand.h"

bool demand_describe(const ServingWorkload *workload, cJSON *result) {
    const RequestPlan *plan = &workload->requests;
    const LatencyTargets *targets = &workload->targets;
    JSON_ADD_NUMBERS(cJSON_AddObjectToObject(result, "load"), {"rate_per_s", plan->rate_per_s},
                     {"concurrency", plan->concurrency}, {"input_tokens", plan->input.mean},
                     {"output_tokens", plan->output.mean});
    if (targets->ttft_s + targets->itl_s + targets->e2e_s == 0)
        return false;
    cJSON *json = cJSON_AddObjectToObject(result, "targets");
    const char *const keys[] = {"ttft_s", "itl_s", "e2e_s", "share"};
    const double values[] = {targets->ttft_s, targets->itl_s, targets->e2e_s, targets->share};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (values[i] > 0)
            cJSON_AddNumberToObject(json, keys[i], values[i]);
    return true;
}
