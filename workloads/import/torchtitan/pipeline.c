/* As in torchtitan/distributed/pipeline_parallel.py, and PyTorch's pipelining/schedules.py. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "workloads/import/torchtitan/parts.h"
#include "workloads/training/layout.h"

enum { MAX_CHUNKS = 4096 };

/* The layers of each chunk, in the model's order. */
typedef LIST(int) Chunks;

/* Whether the schedule gives each rank several chunks. */
static bool read_schedule(Draft *draft) {
    enum { ONE_F_ONE_B, GPIPE, INTERLEAVED, FLEXIBLE, LOOPED, ZERO_BUBBLE, ZBV, DUALPIPE_V };
    static const char *const names[] = {"1F1B",
                                        "GPipe",
                                        "Interleaved1F1B",
                                        "FlexibleInterleaved1F1B",
                                        "LoopedBFS",
                                        "InterleavedZeroBubble",
                                        "ZBVZeroBubble",
                                        "DualPipeV",
                                        NULL};
    if (setting_in_force(setting_take(draft, "parallelism.pipeline_parallel_schedule_csv"), NULL)) {
        setting_take(draft, "parallelism.pipeline_parallel_schedule");
        draft_need(draft, "parallel.schedule");
        return true;
    }
    int index = setting_choice(draft, "parallelism.pipeline_parallel_schedule", names, ONE_F_ONE_B);
    Schedule schedule = index == GPIPE || index == LOOPED ? SCHEDULE_GPIPE
                        : index >= ZERO_BUBBLE            ? SCHEDULE_ZERO_BUBBLE
                                                          : SCHEDULE_1F1B;
    draft_text(draft, "parallel.schedule", schedule_names[schedule]);
    if (index >= ZBV)
        json_append_text(draft->assumed,
                         "%s lays its chunks in a V, and is simulated as interleaved zero-bubble: "
                         "the real bubble is a little smaller, and the memory differs by stage.",
                         names[index]);
    if (setting_switch(draft, "parallelism.pipeline_parallel_expert_parallel_overlap", true) &&
        index == DUALPIPE_V)
        draft_flag(draft, "software.overlap_experts", true);
    return index >= INTERLEAVED;
}

static Chunks listed_chunks(Draft *draft, const cJSON *parts) {
    Chunks chunks = {0};
    for (const cJSON *part = parts->child; part; part = part->next) {
        int *layers = LIST_PUSH(draft->arena, &chunks);
        for (const cJSON *module = part->child; module; module = module->next)
            *layers += cJSON_IsString(module) && text_starts_with(module->valuestring, "layers.");
    }
    return chunks;
}

/* Earlier releases name the layer that starts each chunk but the first. */
static Chunks split_chunks(Draft *draft, const char *points, int layers) {
    Chunks chunks = {0};
    long start = 0;
    for (const char *at = points; (at = strstr(at, "layers."));) {
        char *end;
        long next = strtol(at + strlen("layers."), &end, 10);
        if (next < start || next > layers) {
            draft_refuse(draft, "parallelism.pipeline_parallel_split_points",
                         "name layers from 0 to %d, in rising order", layers - 1);
            break;
        }
        *LIST_PUSH(draft->arena, &chunks) = (int)(next - start);
        start = next;
        at = end;
    }
    *LIST_PUSH(draft->arena, &chunks) = (int)(layers - start);
    return chunks;
}

/* The embedding and the output count as layers, and the first chunks take what does not divide. */
static Chunks dealt_chunks(Draft *draft, int layers, double count) {
    const char *per_chunk_path = "parallelism.pipeline_parallel_layers_per_stage";
    double first =
        setting_count(draft, "parallelism.pipeline_parallel_first_stage_less_layers", 0, 1);
    double last =
        setting_count(draft, "parallelism.pipeline_parallel_last_stage_less_layers", 0, 1);
    double per_chunk = setting_count(draft, per_chunk_path, 1, 0), all = layers + first + last;
    count = per_chunk > 0 ? ceil(all / per_chunk) : count;
    Chunks chunks = {0};
    if (count > MAX_CHUNKS || floor(all / count) < fmax(1, fmax(first, last))) {
        draft_refuse(draft, "parallelism.pipeline_parallel_degree",
                     "the model's %d layers do not fill %.0f chunks; use fewer", layers, count);
        return chunks;
    }
    for (int i = 0; i < count; i++)
        *LIST_PUSH(draft->arena, &chunks) = (int)(floor(all / count) + (i < fmod(all, count)) -
                                                  (i == 0) * first - (i + 1 == count) * last);
    return chunks;
}

static bool lays_out(const Training *training, Chunks chunks) {
    int pp = training->parallel.pp;
    for (int i = 0; i < (int)chunks.count; i++)
        if (layout_chunk(training, i % pp, i / pp).layer_count != chunks.items[i])
            return false;
    return true;
}

/* A workload can give the layers of the end stages; the fewest keys that will do are written. */
static void write_chunks(Draft *draft, int pp, Chunks chunks) {
    Training training = {.parallel = {.pp = pp, .vpp = (int)chunks.count / pp}};
    Parallel *p = &training.parallel;
    int first = 0, last = 0;
    for (int i = 0; i < (int)chunks.count; i++) {
        training.model.layers += chunks.items[i];
        first += i % pp == 0 ? chunks.items[i] : 0;
        last += i % pp == pp - 1 ? chunks.items[i] : 0;
    }
    bool exact = false;
    for (int ends = 0; ends < 4 && !exact; ends++) {
        p->first_stage_layers = ends & 1 ? first : -1;
        p->last_stage_layers = ends & 2 ? last : -1;
        exact = lays_out(&training, chunks);
    }
    draft_number(draft, "parallel.vpp", p->vpp);
    if (p->first_stage_layers >= 0)
        draft_number(draft, "parallel.first_stage_layers", first);
    if (p->last_stage_layers >= 0)
        draft_number(draft, "parallel.last_stage_layers", last);
    if (!exact)
        json_append_text(draft->assumed, "The first and last stages have torchtitan's layers, and "
                                         "the others share the rest evenly.");
}

void torchtitan_read_pipeline(Draft *draft) {
    const char *degree = "parallelism.pipeline_parallel_degree";
    double pp = setting_carry(draft, degree, "parallel.pp");
    if (pp <= 1 || pp > MAX_CHUNKS)
        return;
    int vpp = read_schedule(draft) ? 2 : 1;
    const cJSON *parts = setting_take(draft, "parallelism.module_fqns_per_model_part");
    const char *points = setting_text(draft, "parallelism.pipeline_parallel_split_points", "");
    Model model;
    Error unknown;
    Chunks chunks = {0};
    if (cJSON_IsArray(parts) && parts->child) {
        chunks = listed_chunks(draft, parts);
    } else if (model_parse(draft->arena, (Source){.json = json_at(draft->workload, "model")},
                           &model, &unknown)) {
        chunks = strstr(points, "layers.") ? split_chunks(draft, points, model.layers)
                                           : dealt_chunks(draft, model.layers, pp * vpp);
    } else {
        if (*points || setting_take(draft, "parallelism.pipeline_parallel_layers_per_stage"))
            draft_need(draft, "parallel.vpp");
        else
            draft_number(draft, "parallel.vpp", vpp);
        json_append_text(draft->assumed,
                         "The layers are spread evenly over the pipeline's chunks.");
        return;
    }
    if (chunks.count % (size_t)pp != 0 || chunks.count > MAX_CHUNKS)
        draft_refuse(draft, degree, "%zu chunks do not divide among %.0f stages; change either",
                     chunks.count, pp);
    if (!draft->failed)
        write_chunks(draft, (int)pp, chunks);
}
