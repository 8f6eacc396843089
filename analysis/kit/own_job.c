/* A run of the user's own job, whose script takes the launch command and records the figures. */
#include <math.h>
#include <string.h>

#include "analysis/kit/jobs.h"
#include "run/changes.h"

typedef struct {
    const char *columns; /* between commas */
    const char *figures; /* the same, as the arguments of --record */
    const char *example, *measure;
} Recipe;

static const Recipe step_recipe = {
    "step_time_s", "SECONDS", "srun torchrun ... train.py ...",
    "Let it run 20 steps after its start-up. prerun reads Megatron-LM's and torchtitan's logs.\n"
    "   For any other trainer, record the median time of one optimizer step:"};

static const Recipe fleet_recipe = {
    "output_tokens_per_s,ttft_s,itl_s", "TOKENS_PER_S TTFT_SECONDS ITL_SECONDS",
    "./serve-and-load.sh",
    "Keep the load on for five minutes or more. Record the output tokens a second of the whole\n"
    "   fleet, and the mean times to the first token and between tokens:"};

/* What differs from the workload: the batch or load, and a layout that --replan chose. */
static cJSON *settings_of(const Kit *kit, const cJSON *benchmark) {
    static const char *const lists[] = {"points", "doublings"};
    cJSON *set = json_new_object(kit->arena);
    const cJSON *point;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        cJSON_ArrayForEach (point, json_at(kit->result, lists[i]))
            if (json_number(point, "gpus") == json_number(benchmark, "gpus"))
                set_merge(set, json_at(point, "set"));
    set_merge(set, json_at(benchmark, "set"));
    json_add_members(set, benchmark, "load");
    return set;
}

static void add_word(const KitJob *job, const char *key, const Text *word) {
    Text quoted = {.arena = word->arena};
    text_add_shell_word(&quoted, text_chars(word));
    json_add_text(job->blanks, key, "%s", text_chars(&quoted));
}

/* The table has the run's settings, so that it needs no --weak to be read. */
static void add_table(const Kit *kit, const KitJob *job, const Recipe *recipe, const cJSON *set) {
    Text header = {.arena = kit->arena}, row = header, settings = header;
    text_add(&header, "gpus");
    text_printf(&row, "%d", job->gpus);
    const cJSON *setting;
    cJSON_ArrayForEach (setting, set) {
        const char *value = json_as_text(kit->arena, setting);
        text_printf(&header, ",%s", setting->string);
        text_printf(&row, ",%s", value);
        bool is_load = strcmp(setting->string, "load") == 0;
        text_printf(&settings, "%s\n    %s = %s", settings.length > 0 ? "" : ". Launch it with",
                    is_load ? json_text(kit->result, "load_unit") : setting->string, value);
    }
    text_printf(&header, ",%s", recipe->columns);
    add_word(job, "header", &header);
    add_word(job, "row", &row);
    json_add_text(job->blanks, "settings", "%s", set->child ? text_chars(&settings) : ".");
}

const KitJob *kit_add_own_job(Kit *kit, const cJSON *benchmark) {
    const PreparedCase *prepared = &kit->question->first;
    const Recipe *recipe = prepared->workload->serving ? &fleet_recipe : &step_recipe;
    int gpus = (int)json_number(benchmark, "gpus"), per_node = prepared->platform->gpus_per_node;
    KitJob job = {.kind = KIT_JOB,
                  .name = arena_printf(kit->arena, "job-%d-gpu%s", gpus, gpus == 1 ? "" : "s"),
                  .why = arena_printf(kit->arena, "your own job; %s", json_text(benchmark, "why")),
                  .gpus = gpus,
                  .nodes = (gpus + per_node - 1) / per_node,
                  .time_s = 3600 * json_number(benchmark, "gpu_hours") / gpus,
                  .blanks = json_new_object(kit->arena)};
    if (isfinite(json_number(benchmark, "load"))) { /* one count then has several */
        int number = 1;
        for (size_t i = 0; i < kit->jobs.count; i++)
            number += kit->jobs.items[i].kind == KIT_JOB && kit->jobs.items[i].gpus == gpus;
        job.name = arena_printf(kit->arena, "%s-load-%d", job.name, number);
    }
    add_table(kit, &job, recipe, settings_of(kit, benchmark));
    cJSON_AddStringToObject(job.blanks, "figures", recipe->figures);
    cJSON_AddStringToObject(job.blanks, "example", recipe->example);
    cJSON_AddStringToObject(job.blanks, "measure", recipe->measure);
    KitJob *added = LIST_PUSH(kit->arena, &kit->jobs);
    *added = job;
    return added;
}
