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

bool deepspeed_recognise(const cJSON *config);
bool deepspeed_read(Arena *arena, Source config, const cJSON **workload, Error *err);

/* The --flags in a script, a command line or Megatron-LM's printed argument table: an object from
 * each name, without its dashes, to its value as text, "" for a switch. "script" is the
 * pretrain_*.py that the text names. */
cJSON *megatron_arguments(Arena *arena, char *text);
bool megatron_recognise(const cJSON *arguments);
bool megatron_read(Arena *arena, Source arguments, const cJSON **workload, Error *err);

/* The patterns that two of its arguments are written in. The leading dense layers of
 * ([0]*3+[1]*58), or of the list that the printed table makes of it; -1 for another pattern. */
int megatron_leading_dense_layers(const char *pattern);
/* The chunks of a pipeline layout such as Et*3|(tt|)*29,m|L; 0 when it cannot be read. */
double megatron_layout_chunks(const char *layout);
