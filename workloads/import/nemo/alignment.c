#include "workloads/import/nemo/alignment.h"

#include "workloads/import/settings.h"

static const char reference[] = "the reference model's forward pass is left out";
static const char rollouts[] = "the rollouts and the other models are left out";

static const struct {
    const char *section, *words;
    bool has_pairs; /* a sample is two answers, which run side by side */
} methods[] = {
    {"dpo", reference, true},
    {"spin", rollouts, true},
    {"kto", reference, true},
    {"ppo", rollouts, false},
    {"reinforce", rollouts, false},
    {"rs", rollouts, false},
    {"knowledge_distillation", "the loss is taken to be that of plain training", false},
};

static void count_pairs(Draft *draft) {
    static const char *const batches[] = {"micro_batch_size", "global_batch_size"};
    cJSON *model = json_member(draft->settings, "model");
    for (size_t i = 0; i < COUNT_OF(batches); i++) {
        double pairs = json_given_number(model, batches[i]);
        if (pairs > 0 && setting_take(draft, arena_printf(draft->arena, "model.%s", batches[i])))
            cJSON_AddNumberToObject(model, batches[i], 2 * pairs);
    }
    json_append_text(draft->assumed,
                     "Each sample is a pair of sequences, so the batches count twice as many.");
}

void nemo_read_alignment(Draft *draft) {
    bool has_pairs =
        names_match(json_text(draft->settings, "model.reward_model_type"), "binary_ranking") &&
        json_given(draft->settings, "trainer.rm");
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        if (!json_given(json_member(draft->settings, "trainer"), methods[i].section))
            continue;
        has_pairs |= methods[i].has_pairs;
        json_append_text(draft->assumed, "Under trainer.%s, %s.", methods[i].section,
                         methods[i].words);
    }
    if (has_pairs)
        count_pairs(draft);
}
