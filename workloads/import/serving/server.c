#include "workloads/import/serving/server.h"

#include <math.h>
#include <string.h>

#include "base/files/path.h"
#include "base/units.h"
#include "workloads/import/known_models.h"

bool server_switch(Draft *draft, const char *flag, const char *key) {
    const cJSON *value = setting_take(draft, flag);
    const char *text = cJSON_IsString(value) ? value->valuestring : "";
    if (strcmp(text, PERHAPS_GIVEN) == 0)
        draft_need(draft, key);
    return setting_in_force(value, NULL) && strcmp(text, PERHAPS_GIVEN) != 0;
}

double server_count(Draft *draft, const char *flag, const char *key) {
    if (setting_is_open(draft, flag, key))
        return 0;
    double number;
    const char *rest = number_scan(json_text(draft->settings, flag), &number);
    static const struct {
        const char *name;
        double in_vllm, in_sglang;
    } units[] = {{"k", 1e3, 1e3}, {"K", 1 << 10, 1 << 10}, {"Ki", 1 << 10, 1 << 10},
                 {"m", 1e6, 1e6}, {"M", 1 << 20, 1e6},     {"Mi", 1 << 20, 1 << 20}};
    bool is_vllm = names_match(json_text(draft->workload, "software.base"), "vllm");
    for (size_t i = 0; rest && i < COUNT_OF(units); i++)
        if (strcmp(rest, units[i].name) == 0 && number > 0 && number < 1e9 &&
            setting_take(draft, flag))
            return floor(number * (is_vllm ? units[i].in_vllm : units[i].in_sglang));
    return setting_count(draft, flag, 1, 0);
}

void server_carry_count(Draft *draft, const char *flag, const char *key) {
    double count = server_count(draft, flag, key);
    if (count > 0)
        draft_number(draft, key, count);
}

void server_carry_number(Draft *draft, const char *flag, const char *key) {
    double number = setting_is_open(draft, flag, key) ? NAN : setting_number(draft, flag, NAN);
    if (!isnan(number))
        draft_number(draft, key, number);
}

/* A script is started from its own folder, or from the current one. */
static const char *checkpoint_folder(const Draft *draft, const char *name) {
    const char *places[] = {path_beside(draft->arena, draft->file, name), name};
    for (size_t i = 0; i < COUNT_OF(places) && *name; i++)
        if (path_exists(arena_printf(draft->arena, "%s/config.json", places[i])))
            return path_absolute(draft->arena, places[i]);
    return NULL;
}

void server_read_model(Server *server, const char *flag, const char *key) {
    Draft *draft = &server->draft;
    const char *name = setting_text(draft, flag, ""), *folder = checkpoint_folder(draft, name);
    if (folder) {
        draft_text(draft, key, folder);
        return;
    }
    HubModel hub = known_model_on_hub(draft->arena, name);
    if (!hub.model || !json_set(draft->workload, key, hub.model, draft->err))
        draft_need(draft, key);
    if (hub.precision && strcmp(key, "model") == 0)
        draft_text(draft, "precision", hub.precision);
    if (hub.expert_precision && strcmp(key, "model") == 0)
        draft_text(draft, "expert_precision", hub.expert_precision);
}

/* By the first part of a name that is in it; NULL for none. */
static const char *precision_named(const char *name) {
    static const char *const parts[][2] = {{"fp4", "fp4"},      {"w4", "int4"},   {"int4", "int4"},
                                           {"awq", "int4"},     {"gptq", "int4"}, {"fp8", "fp8"},
                                           {"int8", "int8"},    {"bf", "bf16"},   {"half", "fp16"},
                                           {"float16", "fp16"}, {"float", "fp32"}};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strcasestr(name, parts[i][0]))
            return parts[i][1];
    return NULL;
}

/* NULL for "auto" too. */
static const char *take_precision(Draft *draft, const char *flag, const char *key) {
    const char *name = setting_text(draft, flag, "auto");
    const char *precision = strchr(name, '$') ? NULL : precision_named(name);
    static const char *const blanks[] = {"auto", "none", "unquant", NULL};
    if (!precision && name_index(name, blanks) < 0)
        draft_need(draft, key);
    return precision;
}

static bool read_served_model(const Server *server, Model *out) {
    const cJSON *model =
        server->stated_model ? server->stated_model : json_at(server->draft.workload, "model");
    return model_parse(server->draft.arena, (Source){model, .file = server->draft.file}, out,
                       &(Error){0});
}

/* A checkpoint that says how it is quantised is served so, and a flag only chooses the kernels. */
void server_read_precisions(Server *server) {
    Draft *draft = &server->draft;
    Model model;
    bool is_stored = json_at(draft->workload, "precision") ||
                     json_at(draft->workload, "expert_precision") ||
                     (read_served_model(server, &model) && model.quantization.stated);
    if (is_stored) {
        setting_take(draft, "--quantization");
        setting_take(draft, "--dtype");
    }
    setting_rename(draft, "--modelopt-quant", "--quantization");
    if (!is_stored && (names_match(json_text(draft->settings, "--load-format"), "bitsandbytes") ||
                       names_match(json_text(draft->settings, "--load-format"), "gguf")))
        setting_rename(draft, "--load-format", "--quantization");
    static const char *const of_experts[] = {"experts_int8", "mxfp4", NULL};
    if (name_index(json_text(draft->settings, "--quantization"), of_experts) >= 0)
        draft_text(draft, "expert_precision", take_precision(draft, "--quantization", "precision"));
    const char *narrow = take_precision(draft, "--quantization", "precision");
    const char *wide = take_precision(draft, "--dtype", "precision");
    const char *cache = take_precision(draft, "--kv-cache-dtype", "kv_precision");
    if (narrow || wide)
        draft_text(draft, "precision", narrow ? narrow : wide);
    if (cache)
        draft_text(draft, "kv_precision", cache);
}

int server_experts(const Server *server) {
    Model model;
    return read_served_model(server, &model) ? model.experts : -1;
}

/* A prefill pool launches no graph in any case, and has no say in the decode pool's. */
void server_write_dispatch(Server *server, const char *mode) {
    draft_text(&server->draft, "dispatch", mode);
    if (names_match(mode, "high-throughput") && !server->only_prefills)
        draft_flag(&server->draft, "cuda_graphs", false);
}

void server_write_layout(Draft *draft, double tp, double pp, double ep, double stage_gpus) {
    draft_number(draft, "parallel.tp", tp);
    draft_number(draft, "parallel.pp", pp);
    draft_number(draft, "parallel.ep", ep);
    if (stage_gpus > fmax(tp, ep))
        draft_number(draft, "parallel.expert_tp", stage_gpus / ep);
}

void server_write_routing(Draft *draft, const char *policy) {
    static const char *const policies[][2] = {{"round_robin", "round-robin"},
                                              {"auto", "round-robin"},
                                              {"random", "random"},
                                              {"cache_aware", "prefix"},
                                              {"consistent_hash", "prefix"},
                                              {"prefix_hash", "prefix"},
                                              {"power_of_two", "least-loaded"},
                                              {"sticky_least_loaded", "least-loaded"},
                                              {"total_requests", "least-loaded"},
                                              {"total_tokens", "least-loaded"},
                                              {"shortest_queue", "least-loaded"}};
    for (size_t i = 0; i < COUNT_OF(policies); i++)
        if (names_match(policy, policies[i][0])) {
            draft_text(draft, "routing", policies[i][1]);
            return;
        }
    draft_need(draft, "routing");
}

/* A head on the served model, such as EAGLE's, is about one more of its layers. */
void server_write_speculation(Server *server, double tokens, const char *method,
                              const char *model_flag) {
    Draft *draft = &server->draft;
    draft_number(draft, "speculative.draft_tokens", tokens);
    if (names_match(method, "draft_model") || names_match(method, "standalone"))
        server_read_model(server, model_flag, "speculative.draft_model");
    setting_take(draft, model_flag);
    bool looks_up = strcasestr(method, "ngram") || strcasestr(method, "suffix");
    json_append_text(draft->assumed,
                     "No flag says how many drafted tokens are kept: set "
                     "workload.speculative.acceptance from the server's metrics.%s",
                     looks_up ? " Drafts that are looked up are simulated as a layer's work." : "");
}
