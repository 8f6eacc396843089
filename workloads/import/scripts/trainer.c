/* A script that hands a DeepSpeed config to a program. Flags are those of TrainingArguments in
 * Hugging Face's transformers, and the usual names in the programs built on it. */
#include <string.h>

#include "workloads/import/known_models.h"
#include "workloads/import/scripts/arguments.h"
#include "workloads/import/scripts/flags.h"

/* It is JSON both inside quotes and outside. */
static const char stand_in[] = "-7e77";

static void mark_open_values(cJSON *object) {
    for (cJSON *item = object->child, *next; item; item = next) {
        next = item->next;
        if (cJSON_IsObject(item))
            mark_open_values(item);
        else if (cJSON_GetNumberValue(item) == -7e77 ||
                 (cJSON_IsString(item) && strstr(item->valuestring, stand_in)))
            cJSON_ReplaceItemInObjectCaseSensitive(object, item->string, cJSON_CreateString("$"));
    }
}

cJSON *deepspeed_config_named(Draft *draft, const Arguments *arguments, const char *path) {
    const char *text = *path == '{'         ? path
                       : arguments->command ? shell_file_text(arguments->command, path, stand_in)
                                            : NULL;
    cJSON *config = text ? deepspeed_parse(draft->arena, text) : NULL;
    if (config)
        mark_open_values(config);
    return config;
}

/* Of several names for one flag; "" when none is given. */
static const char *first_given(Draft *draft, const char *globs) {
    for (const cJSON *item = draft->settings->child; item; item = item->next)
        if (name_is_among(item->string, globs))
            return item->string;
    return "";
}

/* The Trainer puts its own value where the config says "auto". */
static void fill_in(Draft *draft, cJSON *config, const char *key, cJSON *value) {
    Error unusable; /* the config's reader names the fault */
    json_adopt(draft->arena, value);
    if (!json_at(config, key) || name_is_among(json_text(config, key), "auto $"))
        json_set(config, key, value, &unusable);
}

static void fill_config(Draft *draft, cJSON *config) {
    double micro = argument_number(draft, "per-device-train-batch-size", 0);
    double steps = argument_number(draft, "gradient-accumulation-steps", micro > 0);
    if (micro > 0)
        fill_in(draft, config, "train_micro_batch_size_per_gpu", cJSON_CreateNumber(micro));
    if (steps > 0 && !cJSON_IsNumber(json_at(config, "train_batch_size")))
        fill_in(draft, config, "gradient_accumulation_steps", cJSON_CreateNumber(steps));
    bool bf16 = argument_switch(draft, "bf16", false), fp16 = argument_switch(draft, "fp16", false);
    if (bf16 || fp16 || micro > 0) {
        fill_in(draft, config, "bf16.enabled", cJSON_CreateBool(bf16));
        fill_in(draft, config, "fp16.enabled", cJSON_CreateBool(fp16));
    }
}

static void read_model(Draft *draft) {
    const char *name =
        argument_text(draft, first_given(draft, "model-name-or-path model-name config-name"));
    const cJSON *model = name ? known_model_on_hub(draft->arena, name).model : NULL;
    if (model)
        json_add_copy(draft->workload, "model", model);
    argument_carry(
        draft,
        first_given(draft,
                    "block-size model-max-length max-seq-len* seq-len* max-length cutoff-len"),
        "seq_len");
    if (argument_switch(draft, "gradient-checkpointing", false))
        draft_text(draft, "recompute", "full");
    const char *kernel = argument_text(draft, "attn-implementation");
    if (kernel)
        draft_text(draft, "attention",
                   strstr(kernel, "flash_attention_3") ? "flash-3"
                   : strstr(kernel, "flash")           ? "flash-2"
                   : strstr(kernel, "eager")           ? "eager"
                                                       : "sdpa");
    if (argument_switch(draft, first_given(draft, "use-peft use-lora lora-enable"), false) ||
        argument_is(draft, "finetuning-type", "lora", NULL, false))
        argument_carry_needed(draft, first_given(draft, "lora-r lora-rank lora-dim"), "lora.rank");
    bool is_packed = argument_switch(draft, "load-in-4bit", false);
    if (argument_number(draft, first_given(draft, "bits quantization-bit"), 16) == 4 || is_packed)
        draft_flag(draft, "lora.quantized", true);
}

static void read_trainer(Draft *draft, const Arguments *arguments) {
    const char *flag =
        json_at(draft->settings, "deepspeed-config") ? "deepspeed-config" : "deepspeed";
    const char *path = argument_text(draft, flag);
    cJSON *config = deepspeed_config_named(draft, arguments, path ? path : "");
    argument_text(draft, "deepspeed");
    if (!config) {
        draft_refuse(draft, arena_printf(draft->arena, "--%s", flag),
                     "the config \"%.200s\" is missing, or is no JSON; put it where the script "
                     "names it, or give prerun the config itself",
                     path ? path : "");
        return;
    }
    fill_config(draft, config);
    read_model(draft);
    const cJSON *workload;
    if (draft->failed || !deepspeed_read(draft->arena, (Source){config, .file = draft->file},
                                         &workload, draft->err)) {
        draft->failed = true;
        return;
    }
    if (argument_switch(draft, "tf32", false) &&
        names_match(json_text(workload, "precision"), "fp32"))
        draft_text(draft, "precision", "tf32");
    draft_lay_over(draft, workload);
    draft_forget_met_needs(draft);
    for (const cJSON *key = json_at(workload, "imported.ignored")->child; key; key = key->next)
        json_append_text(draft->ignored, "%s", key->valuestring);
}

static const Framework trainer = {
    .tool = "DeepSpeed launch script",
    .software = "deepspeed",
    .marks = "deepspeed deepspeed-config",
    .switches = "bf16 fp16 tf32 do-* gradient-checkpointing overwrite-*",
    .lists = "*data* report-to",
    .harmless =
        "!*tokens* !*config-file deepspeed* *-dir *-file *data* *seed do-* *eval* save-* log* "
        "report-to run-name *lr* "
        "learning-rate warmup-* weight-decay adam-* max-grad-norm max-steps num-train-epochs "
        "overwrite-* *token* trust-remote-code resume-* local-rank ddp-timeout lora-alpha "
        "*preprocess* template plot-loss push-to-hub *wandb*",
    .examples =
        (const Examples[]){
            {"[bt]f?? fp16 gradient-checkpointing use-* lora-enable load-in-*", {"True", "False"}},
            {"finetuning-type", {"lora", "full"}},
            {"bits quantization-bit", {"4", "16"}},
            {"model-name*", {"Llama-3.1-8B", "Llama-3.1-70B"}},
            {"attn-implementation", {"eager", "sdpa"}},
            {0}},
    .read = read_trainer,
};

bool trainer_try(Arena *arena, SettingsFile file, const cJSON **workload, Error *err) {
    Arguments arguments;
    return arguments_find(arena, &trainer, file, &arguments, err) &&
           (!arguments.values ||
            arguments_read(arena, &trainer, file.path, &arguments, workload, err));
}
