#include "analysis/export/launch.h"

#include <ctype.h>

#include "analysis/export/keys.h"
#include "base/files/path.h"
#include "base/json/presets.h"

Text *launch_file(Launch *launch, const char *name) {
    Text *text = ARENA_NEW(launch->arena, Text);
    text->arena = launch->arena;
    *LIST_PUSH(launch->arena, &launch->files) = (LaunchFile){name, text};
    return text;
}

/* A line break in a user's name would end the comment. */
static const char *one_line(Arena *arena, const char *name) {
    char *line =
        arena_printf(arena, "%s", text_as_utf8(arena, arena_printf(arena, "%.100s", name)));
    for (char *c = line; *c; c++)
        if (iscntrl((unsigned char)*c))
            *c = ' ';
    return line;
}

Text *launch_commented_file(Launch *launch, const char *name) {
    Arena *arena = launch->arena;
    const Model *model = launch->training ? &launch->training->model : &launch->serving->model;
    Text *text = launch_file(launch, name);
    bool is_script = text_ends_with(name, ".sh");
    text_printf(text, "%s# " LAUNCH_MARK ": %s with %s, on %d GPU%s of %s.\n%s",
                is_script ? "#!/usr/bin/env bash\n" : "", one_line(arena, model->name),
                launch->target->title, launch->gpus, launch->gpus == 1 ? "" : "s",
                one_line(arena, launch->platform->name), is_script ? "set -euo pipefail\n" : "");
    return text;
}

void launch_omit(Launch *launch, const char *format, ...) {
    va_list args;
    va_start(args, format);
    *LIST_PUSH(launch->arena, &launch->not_exported) = arena_vprintf(launch->arena, format, args);
    va_end(args);
}

/* JSON escapes the line breaks in users' text. */
void launch_add_fact(Text *file, const char *key, const cJSON *value) {
    Arena *arena = file->arena;
    text_printf(file, "# prerun: workload.%s=%s\n", key,
                text_as_utf8(arena, json_print(arena, value, false)));
}

const cJSON *launch_model_json(Arena *arena, Source source, const Model *model) {
    if (cJSON_IsString(source.json) && preset_text("models", source.json->valuestring))
        return source.json;
    if (model->quantization.stated || model->ffn_widths) { /* only a config.json can say these */
        cJSON *given = json_clone(arena, source.json);
        cJSON *path = cJSON_IsString(given) ? given : json_member(given, "base");
        if (cJSON_IsString(path))
            cJSON_SetValuestring(
                path, path_absolute(arena, path_beside(arena, source.file, path->valuestring)));
        return given;
    }
    cJSON *json = keys_json(arena, &model_schema, model);
    for (cJSON *item = json->child, *next; item; item = next) {
        next = item->next;
        if (cJSON_IsFalse(item) || (cJSON_IsNumber(item) && item->valuedouble == 0))
            cJSON_Delete(cJSON_DetachItemViaPointer(json, item));
    }
    return json;
}

void launch_add_torchrun(const Launch *launch, Text *script) {
    if (launch->nodes == 1) {
        text_printf(script, "torchrun --standalone --nproc_per_node %d \\\n    ", launch->gpus);
        return;
    }
    text_printf(script,
                "# Run it once on each of %d nodes, with MASTER_ADDR set to the first one's name.\n"
                "NODE_RANK=${NODE_RANK:-${SLURM_NODEID:-0}}\n"
                "GPUS_PER_NODE=%d\n",
                launch->nodes, launch->node_gpus);
    if (launch->gpus % launch->node_gpus != 0) /* torchrun's flags then do not tell the count */
        text_printf(script,
                    "if [ \"$NODE_RANK\" = %d ]; then GPUS_PER_NODE=%d; fi\n"
                    "# prerun: workload.imported.gpus=%d\n",
                    launch->nodes - 1, launch->gpus % launch->node_gpus, launch->gpus);
    text_printf(
        script,
        "torchrun --nnodes %d --node_rank \"$NODE_RANK\" --nproc_per_node "
        "\"$GPUS_PER_NODE\" \\\n"
        "    --master_addr \"$MASTER_ADDR\" --master_port \"${MASTER_PORT:-29500}\" \\\n    ",
        launch->nodes);
}
