#include "workloads/import/nemo/inherited.h"

#include <string.h>

#include "workloads/import/scripts/arguments.h"
#include "workloads/import/settings.h"

/* The first of Hydra's defaults that may hold a model's keys, as a name or as `group: name`. */
static const char *first_default(const Draft *draft) {
    const cJSON *defaults = json_member(draft->settings, "defaults");
    for (const cJSON *entry = cJSON_IsArray(defaults) ? defaults->child : NULL; entry;
         entry = entry->next) {
        const cJSON *choice = cJSON_IsObject(entry) ? entry->child : entry;
        const char *group = choice && choice->string ? choice->string : "";
        const char *name = cJSON_GetStringValue(choice);
        if (name && strcmp(name, "_self_") != 0 &&
            !name_is_among(group, "*hydra/* *tp_overlap* *tp_comm_overlap* cluster"))
            return arena_printf(draft->arena, "%.60s%s%.60s", group, *group ? ": " : "", name);
    }
    return NULL;
}

bool nemo_ask_for_inherited(Draft *draft) {
    static const struct {
        const char *path, *key;
        bool of_shape; /* without a shape in the file, the whole model is asked for */
    } keys[] = {
        {"model.tensor_model_parallel_size", "parallel.tp", false},
        {"model.pipeline_model_parallel_size", "parallel.pp", false},
        {"model.activations_checkpoint_granularity", "recompute", false},
        {"model.optim.name", "parallel.zero", false},
        {"model.ffn_hidden_size", "model.ffn_hidden", true},
        {"model.num_query_groups", "model.kv_heads", true},
        {"model.activation", "model.gated_mlp", true},
        {"model.share_embeddings_and_output_weights", "model.tied_embeddings", true},
    };
    const char *file = first_default(draft);
    if (!file && !json_member(draft->settings, "pretrained_checkpoint"))
        return false;
    bool has_shape = json_given(draft->settings, "model.hidden_size") != NULL;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!json_at(draft->settings, keys[i].path) && (has_shape || !keys[i].of_shape))
            draft_need(draft, keys[i].key);
    if (file)
        json_append_text(draft->assumed,
                         "Hydra's defaults (%s) are not followed, and may set more. Give the "
                         "config that the program prints with --cfg job.",
                         file);
    else
        json_append_text(draft->assumed, "The pretrained checkpoint's own config is not read, and "
                                         "may set what this file leaves out.");
    return true;
}
