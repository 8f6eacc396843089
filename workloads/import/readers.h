/* The readers of other tools' settings. Each makes *workload, or is bad input. */
#pragma once

#include "base/json/json.h"

typedef struct {
    const char *path, *text;
    const cJSON *json; /* the text as a tree, for a format in JSON or YAML */
    const cJSON
        *stated_model; /* that a comment gives, and that will replace the reader's; or NULL */
} SettingsFile;

/* A row of import.c. It leaves *workload NULL when the file is of another format. */
typedef bool WorkloadReader(Arena *arena, SettingsFile file, const cJSON **workload, Error *err);

WorkloadReader accelerate_try, nemo_try, serving_script_try, simai_try, torchtitan_script_try,
    torchtitan_try;

/* import.c. A comment such as "# prerun: workload.seq_len=4096" says what the tool has no setting
 * for. Replaces workload->json by a copy with those of the text. */
bool import_apply_comments(Arena *arena, const char *text, Source *workload, Error *err);

WorkloadReader megatron_try, trainer_try;

bool deepspeed_recognise(const cJSON *config);
/* DeepSpeed allows comments and trailing commas. NULL when the text is no object. */
cJSON *deepspeed_parse(Arena *arena, const char *text);
/* A value of "$" is one that the script which wrote the config does not settle. */
bool deepspeed_read(Arena *arena, Source config, const cJSON **workload, Error *err);

/* The rows of the table that Megatron-LM prints as it starts. */
cJSON *megatron_table(Arena *arena, const char *text);
/* From an object of flags, each without its leading dashes, and their values as text. */
bool megatron_read(Arena *arena, Source values, const cJSON **workload, Error *err);
