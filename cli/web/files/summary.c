#include "cli/web/files/summary.h"

#include <math.h>
#include <string.h>

#include "analysis/export/keys.h"
#include "platforms/import/import.h"

enum { MOST_LISTED = 12 };

#define SAY_READ(summary, ...) json_append_text(json_member((summary)->json, "read"), __VA_ARGS__)
#define SAY_ASSUMED(summary, ...)                                                                  \
    json_append_text(json_member((summary)->json, "assumed"), __VA_ARGS__)

/* A list within a sentence, which says how many it leaves out. */
typedef struct {
    Text text;
    int count;
} Listing;

static void list_add(Listing *listing, const char *item) {
    if (++listing->count <= MOST_LISTED)
        text_printf(&listing->text, "%s%s", listing->count > 1 ? ", " : "", item);
}

static const char *listed(Listing *listing) {
    if (listing->count > MOST_LISTED)
        text_printf(&listing->text, " and %d more", listing->count - MOST_LISTED);
    return text_chars(&listing->text);
}

static void assume_all(const Summary *summary, TextList notes) {
    for (size_t i = 0; i < notes.count && i < MOST_LISTED; i++)
        SAY_ASSUMED(summary, "%s", notes.items[i]);
}

/* Those keys of the object that have a field, each under its label. `root` is the object's own. */
static void read_fields(const Summary *summary, const cJSON *object, const char *root,
                        FormTask task) {
    Text text = {.arena = summary->arena};
    FOR_EACH_FIELD (field, summary->form) {
        bool is_below = field->key && text_starts_with(field->key, root) && field->machine <= 1 &&
                        field->type != TYPE_FILE &&
                        (field->task == ANY_TASK || field->task == task);
        const cJSON *value = is_below ? json_given(object, field->key + strlen(root)) : NULL;
        value = json_given(value, "base") ? json_given(value, "base") : value;
        bool is_none =
            json_number(value, "") == 0 && field->detail && field_is_in_section(field, "Model");
        if (value && !cJSON_IsObject(value) && !cJSON_IsArray(value) && !is_none)
            text_printf(&text, "%s%s %.60s", text.length > 0 ? ", " : "", field->label,
                        json_as_text(summary->arena, value));
    }
    if (text.length > 0)
        SAY_READ(summary, "%s", text_chars(&text));
}

void summarise_model(const Summary *summary, const Model *model) {
    Arena *arena = summary->arena;
    double all = model_parameters(model), active = model_active_parameters(model);
    SAY_READ(summary, "A model of %s parameters%s", quantity_text(arena, QUANTITY_COUNT, all),
             active < all ? arena_printf(arena, ", of which a token meets %s",
                                         quantity_text(arena, QUANTITY_COUNT, active))
                          : "");
    read_fields(summary, keys_json(arena, &model_schema, model), "workload.model.", ANY_TASK);
    if (model->caveat)
        SAY_ASSUMED(summary, "%s", model->caveat);
}

void summarise_job(const Summary *summary, const cJSON *workload) {
    Arena *arena = summary->arena;
    const cJSON *imported = json_at(workload, "imported"), *item;
    bool serves = names_match(json_text(workload, "kind"), "serving");
    SAY_READ(summary, "A %s job, from %s", serves ? "serving" : "training",
             imported ? json_text(imported, "from") : "a workload file");
    read_fields(summary, workload, "workload.", serves ? TASK_INFERENCE : TASK_TRAINING);
    cJSON_ArrayForEach (item, json_at(imported, "needs"))
        SAY_ASSUMED(summary, "It does not give workload.%s, so that is as the form shows it",
                    json_text(item, ""));
    cJSON_ArrayForEach (item, json_at(imported, "assumed"))
        SAY_ASSUMED(summary, "%s", json_text(item, ""));
    Listing ignored = {.text = {.arena = arena}};
    cJSON_ArrayForEach (item, json_at(imported, "ignored"))
        list_add(&ignored, json_text(item, ""));
    if (ignored.count > 0)
        SAY_ASSUMED(summary, "These have no effect: %s", listed(&ignored));
}

void summarise_requests(const Summary *summary, const RequestTrace *trace) {
    double count = (double)trace->rows.count, input = 0, output = 0;
    double span_s = trace->rows.items[trace->rows.count - 1].arrival_s;
    int longest = 0;
    bool shares_prefixes = false;
    for (size_t i = 0; i < trace->rows.count; i++) {
        const RequestShape *row = &trace->rows.items[i];
        input += row->input_tokens;
        output += row->output_tokens;
        longest = (int)fmax(longest, row->input_tokens + row->output_tokens);
        shares_prefixes |= row->block_count > 0;
    }
    bool has_unit = trace->doubt == TIMES_SURE || trace->doubt == TIMES_ASSUMED_MS;
    SAY_READ(summary, "%.0f requests%s%s", count,
             !has_unit ? ""
             : !trace->timed
                 ? ", with no times"
                 : arena_printf(summary->arena, " over %s",
                                quantity_text(summary->arena, QUANTITY_DURATION, span_s)),
             shares_prefixes ? ", and the prefixes that they share" : "");
    SAY_READ(summary, "On average %.0f tokens in and %.0f out; the longest has %d in all",
             input / count, output / count, longest);
    if (trace->doubt == TIMES_ASSUMED_MS)
        SAY_ASSUMED(summary, "Its %s is in milliseconds, as Mooncake's is", trace->time_key);
    if (trace->skipped > 0)
        SAY_ASSUMED(summary, "Rows with no prompt or no output are left out: %d", trace->skipped);
}

static const char *size_text(Arena *arena, double nodes) {
    return nodes > 0 ? arena_printf(arena, ", of %.0f server%s", nodes, nodes == 1 ? "" : "s") : "";
}

const char *summary_of_gpus(Arena *arena, const Platform *platform) {
    Text kinds = {.arena = arena};
    for (int i = 0; i < platform->device_count; i++)
        text_printf(&kinds, "%s%s", i > 0 ? " and " : "", platform->devices[i].name);
    return arena_printf(arena, "%d %s %s", platform->gpus_per_node,
                        platform->device_count > 1 ? "GPUs, mixed from" : "x", text_chars(&kinds));
}

void summarise_platform(const Summary *summary, const Platform *platform) {
    SAY_READ(summary, "A cluster%s; a server has %s", size_text(summary->arena, platform->nodes),
             summary_of_gpus(summary->arena, platform));
    read_fields(summary, platform->source.json, "platform.", ANY_TASK);
    assume_all(summary, platform->assumptions);
    assume_all(summary, platform->warnings);
}

void summarise_topology(const Summary *summary, const Import *import) {
    SAY_READ(summary, "%s%s, from %s",
             import->scope == IMPORT_NODE ? "The inside of a server" : "A network",
             size_text(summary->arena, json_number(import->facts, "nodes")),
             import->importer->name);
    read_fields(summary, import->facts, "platform.", ANY_TASK);
    read_fields(summary, import->defaults, "platform.", ANY_TASK);
    SAY_ASSUMED(
        summary,
        "The GPU, and all else that the file leaves out, are those of the server chosen here");
    assume_all(summary, import->warnings);
}

void summarise_calibration(const Summary *summary, const Calibration *calibration) {
    Listing moved = {.text = {.arena = summary->arena}};
    for (TuningKey key = 0; key < TUNING_COUNT; key++) {
        double factor = tuning_value(&calibration->tuning, key);
        char *name = arena_printf(summary->arena, "%s x%.2f", tuning_keys[key], factor);
        for (char *c = name; (c = strchr(c, '_'));)
            *c = ' ';
        if (fabs(factor - 1) >= 0.005)
            list_add(&moved, name);
    }
    SAY_READ(summary, "A calibration%s%s: %s", calibration->device ? " of " : "",
             calibration->device ? calibration->device : "",
             moved.count > 0 ? listed(&moved) : "every speed is as in the presets");
    SAY_ASSUMED(summary,
                "It holds for the server chosen here, and all other speeds are as in the presets");
}

/* A time comes with its own unit. */
static const char *figure_name(Arena *arena, const Figure *figure) {
    size_t length = strlen(figure->key) - (figure->type == FIGURE_TIME ? strlen("_s") : 0);
    char *name = arena_printf(arena, "%.*s", (int)length, figure->key);
    for (char *c = name; (c = strchr(c, '_'));)
        *c = ' ';
    return name;
}

void summarise_measurements(const Summary *summary, const Measurements *file) {
    Arena *arena = summary->arena;
    Listing all = {.text = {.arena = arena}};
    for (size_t i = 0; i < file->network.tests.count; i++) {
        const NcclTest *test = &file->network.tests.items[i];
        list_add(&all,
                 arena_printf(
                     arena, "%s at %zu size%s%s",
                     test->kinds ? collective_names[test->kind] : "a test that is not simulated",
                     test->rows.count, test->rows.count == 1 ? "" : "s",
                     test->gpus > 0 ? arena_printf(arena, " on %d GPUs", test->gpus) : ""));
    }
    for (size_t i = 0; i < file->probes.count; i++)
        list_add(&all, arena_printf(arena, "the probe on %d GPUs", file->probes.items[i].ranks));
    for (const MeasuredRun *run = file->runs.items; run < file->runs.items + file->runs.count;
         run++) {
        const Reading *first = run->readings.items;
        if (run->readings.count > 0)
            list_add(&all, arena_printf(
                               arena, "%s %s%s", figure_name(arena, first->figure),
                               quantity_text(arena,
                                             first->figure->type == FIGURE_TIME ? QUANTITY_DURATION
                                                                                : QUANTITY_NUMBER,
                                             first->value),
                               run->gpus > 0 ? arena_printf(arena, " on %d GPUs", run->gpus) : ""));
    }
    SAY_READ(summary, "Measured: %s", listed(&all));
    const cJSON *warning;
    cJSON_ArrayForEach (warning, json_at(file->result, "warnings"))
        SAY_ASSUMED(summary, "%s", warning->valuestring);
    if (file->runs.count > 0)
        SAY_ASSUMED(summary, "They are runs of the job and the server chosen here");
}
