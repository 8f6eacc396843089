#include "analysis/export/fleet.h"

#include <string.h>

#include "base/files/path.h"
#include "base/json/presets.h"
#include "workloads/import/known_models.h"
#include "workloads/serving/engine.h"

static LaunchPool pool_of(const Launch *launch, const ServingWorkload *workload, PoolRole role) {
    const EngineSettings *settings = &workload->settings;
    bool prefills = role == POOL_PREFILL;
    ServingLayout layout = prefills ? workload->prefill_pool.parallel : workload->parallel;
    LaunchPool pool = {.role = role,
                       .layout = layout,
                       .stage_gpus = layout_stage_gpus(layout),
                       .groups = layout_attention_groups(layout),
                       .first_gpu = prefills ? launch->replicas.first_prefill_rank
                                             : launch->replicas.first_decode_rank,
                       .servers = prefills ? launch->replicas.prefill : launch->replicas.decode,
                       .server_replicas = 1,
                       .dispatch = settings->dispatch};
    if (pool.dispatch == DISPATCH_DEEPEP && role != POOL_WHOLE)
        pool.dispatch = prefills ? DISPATCH_HIGH_THROUGHPUT : DISPATCH_LOW_LATENCY;
    bool crosses = pool.stage_gpus > launch->platform->domain_gpus;
    bool spans =
        pool.stage_gpus > launch->platform->gpus_per_node || workload->redundant_experts > 0;
    pool.overlaps =
        pool.groups > 1 && (settings->overlap_batches == WHEN_ALWAYS ||
                            (settings->overlap_batches == WHEN_ACROSS_NODES && crosses));
    pool.balances = layout.ep > 1 && (settings->balance_experts == WHEN_ALWAYS ||
                                      (settings->balance_experts == WHEN_ACROSS_NODES && spans));
    return pool;
}

LaunchPools launch_pools(const Launch *launch, const ServingWorkload *workload) {
    if (!workload->disaggregated)
        return (LaunchPools){{pool_of(launch, workload, POOL_WHOLE)}, 1};
    return (LaunchPools){
        {pool_of(launch, workload, POOL_DECODE), pool_of(launch, workload, POOL_PREFILL)}, 2};
}

EngineSettings launch_engine_settings(const Launch *launch, const ServingWorkload *workload) {
    return engine_settings(workload, workload->parallel, launch->device);
}

void command_add(Text *command, const char *format, ...) {
    va_list args;
    va_start(args, format);
    text_printf(command, " \\\n    %s", arena_vprintf(command->arena, format, args));
    va_end(args);
}

/* The engines narrow a 16-bit checkpoint to fp8 as they load it, and to nothing else. */
static bool needs_narrow_checkpoint(const ServingWorkload *workload) {
    return !workload->as_stored && workload->precision > PRECISION_FP8;
}

void command_add_precisions(const Launch *launch, Text *command) {
    const ServingWorkload *workload = launch->serving;
    Precision precision = workload->precision;
    if (precision == PRECISION_FP8 && !workload->as_stored)
        command_add(command, "--quantization fp8");
    else if (precision < PRECISION_FP8 && json_given(workload->source.json, "precision"))
        command_add(command, "--dtype %s",
                    precision == PRECISION_BF16   ? "bfloat16"
                    : precision == PRECISION_FP16 ? "float16"
                                                  : "float32");
    if (workload->kv_precision == PRECISION_FP8)
        command_add(command, "--kv-cache-dtype fp8_e4m3");
}

int launch_even_redundant_experts(const Launch *launch, int gpus) {
    int experts = launch->serving->model.experts;
    return ceil_div(experts + launch->serving->redundant_experts, gpus) * gpus - experts;
}

bool launch_drafts_itself(const Launch *launch) {
    const ServingWorkload *workload = launch->serving;
    const char *hub = known_model_names(launch->arena, &workload->model).hub;
    return !workload->speculative.draft_source.json &&
           (workload->model.mtp_layers > 0 || (hub && strstr(hub, "DeepSeek")));
}

/* The folder of the model's config.json, or its name on the Hub; NULL when it has neither. */
static const char *checkpoint_of(Arena *arena, Source source, const Model *model, HubModel *hub) {
    const char *text = cJSON_GetStringValue(source.json);
    const char *path = text && !preset_text("models", text)
                           ? path_absolute(arena, path_beside(arena, source.file, text))
                           : "";
    *hub = (HubModel){0};
    if (strcmp(path_name(path), "config.json") == 0)
        return arena_text(arena, path, strlen(path) - strlen("/config.json"));
    if (path_is_folder(path))
        return path;
    const char *name = model->quantization.stated ? NULL : known_model_names(arena, model).hub;
    Model named;
    if (name)
        *hub = known_model_on_hub(arena, name);
    bool is_same = name && model_parse(arena, (Source){.json = hub->model}, &named, &(Error){0}) &&
                   named.max_context == model->max_context;
    return is_same ? name : NULL;
}

static void add_variable(Text *script, const char *name, const char *fallback) {
    if (!fallback) {
        text_printf(script, "%s=${%s:?names the checkpoint}\n", name, name);
        return;
    }
    text_printf(script, "[ -n \"${%s:-}\" ] || %s=", name, name);
    text_add_shell_word(script, fallback);
    text_add(script, "\n");
}

static void add_text_fact(Text *script, const char *key, const char *text) {
    launch_add_fact(script, key, json_adopt(script->arena, cJSON_CreateString(text)));
}

static bool is_precision(const char *name, Precision precision) {
    return name && strcmp(name, precision_names[precision]) == 0;
}

static void add_model(Launch *launch, Text *script) {
    const ServingWorkload *workload = launch->serving;
    HubModel hub;
    const char *checkpoint =
        checkpoint_of(launch->arena, workload->model_source, &workload->model, &hub);
    bool stored_so = hub.precision
                         ? is_precision(hub.precision, workload->precision)
                         : !needs_narrow_checkpoint(workload) &&
                               (workload->as_stored || !workload->model.quantization.stated) &&
                               (!hub.expert_precision || workload->precision == PRECISION_BF16);
    stored_so &= workload->states_experts
                     ? is_precision(hub.expert_precision, workload->expert_precision)
                     : !hub.expert_precision;
    add_variable(script, "MODEL", stored_so ? checkpoint : NULL);
    if (checkpoint && stored_so)
        return;
    launch_add_fact(script, "model",
                    launch_model_json(launch->arena, workload->model_source, &workload->model));
    if (!workload->as_stored &&
        (workload->precision >= PRECISION_FP8 || workload->model.quantization.stated))
        add_text_fact(script, "precision", precision_names[workload->precision]);
    if (workload->states_experts)
        add_text_fact(script, "expert_precision", precision_names[workload->expert_precision]);
    launch_omit(
        launch, "No checkpoint is known of this model with weights in %s%s%s. Set MODEL to one.",
        precision_names[workload->precision], workload->states_experts ? " and experts in " : "",
        workload->states_experts ? precision_names[workload->expert_precision] : "");
}

static void add_draft_model(Launch *launch, Text *script) {
    const Speculation *speculation = &launch->serving->speculative;
    if (speculation->draft_tokens == 0 || launch_drafts_itself(launch))
        return;
    HubModel hub;
    Source source = speculation->draft_source;
    const char *checkpoint =
        source.json ? checkpoint_of(launch->arena, source, &speculation->draft, &hub) : NULL;
    add_variable(script, "DRAFT_MODEL", checkpoint);
    if (source.json && speculation->draft.vocab != launch->serving->model.vocab)
        launch_omit(launch,
                    "The engine drafts only with a model of the same vocabulary, and %s has %d "
                    "tokens against %d. Choose another workload.speculative.draft_model.",
                    speculation->draft.name, speculation->draft.vocab,
                    launch->serving->model.vocab);
    if (source.json && !checkpoint)
        launch_add_fact(script, "speculative.draft_model",
                        launch_model_json(launch->arena, source, &speculation->draft));
    if (!checkpoint)
        launch_omit(launch, "No checkpoint is known to draft with. Set DRAFT_MODEL to %s.",
                    source.json ? "one" : "an EAGLE-3 head for this model");
}

/* Without NODE_RANK the command fails and ends the script, where a default would start the first
 * node's servers on every node. */
static void add_nodes(const Launch *launch, Text *script) {
    if (launch->nodes == 1)
        text_add(script, "hosts=(\"${HOSTS:-127.0.0.1}\")\nNODE_RANK=0\n");
    else
        text_printf(
            script,
            "# Run it once on each of %d nodes. HOSTS has their addresses, between spaces, and\n"
            "# NODE_RANK this one's place among them, from 0.\n"
            "read -ra hosts <<<\"$HOSTS\"\n"
            "NODE_RANK=${NODE_RANK:-$(printenv SLURM_NODEID)}\n",
            launch->nodes);
    text_printf(script, "GPUS_PER_NODE=%d\n", launch->node_gpus);
}

/* The engines take the same number of GPUs from each node, so a server that lies unevenly across
 * nodes is started in smaller parts. */
static int part_gpus_of(Launch *launch, const LaunchPool *pool, int server_gpus) {
    int node_gpus = launch->node_gpus;
    bool whole = true;
    for (int i = 0; i < pool->servers && whole; i++)
        whole = (pool->first_gpu + i * server_gpus) % node_gpus + server_gpus <= node_gpus;
    int part_gpus =
        whole ? server_gpus
              : greatest_divisor(greatest_divisor(server_gpus, node_gpus), pool->first_gpu);
    if (!whole && part_gpus < node_gpus)
        launch_omit(
            launch,
            "A server's %d GPUs lie unevenly across nodes of %d, so it is started in parts of "
            "%d, which the engine takes for nodes. It may be slower than simulated.",
            server_gpus, node_gpus, part_gpus);
    return part_gpus;
}

static void add_indented(Text *script, const char *lines, int depth) {
    for (const char *line = lines; *line;) {
        size_t length = strcspn(line, "\n");
        text_printf(script, "%*s%.*s\n", 4 * depth, "", (int)length, line);
        line += length + (line[length] == '\n');
    }
}

#define ROUTED_PORT(gpu) "$((8100 + 10 * (" gpu " %% GPUS_PER_NODE)))"

static int server_gpus_of(const LaunchPool *pool) {
    return layout_replica_gpus(pool->layout) * pool->server_replicas;
}

static void add_pool(Launch *launch, const LaunchPool *pool, const FleetEngine *engine, bool routed,
                     Text *script) {
    static const char *const titles[] = {"Servers", "Prefill servers", "Decode servers"};
    int server_gpus = server_gpus_of(pool), first = pool->first_gpu,
        end = first + pool->servers * server_gpus;
    int part_gpus = part_gpus_of(launch, pool, server_gpus), parts = server_gpus / part_gpus;
    const char *place = first > 0 ? arena_printf(launch->arena, "(gpu - %d)", first) : "gpu";
    Text command = {.arena = launch->arena};
    if (parts > 1)
        text_printf(&command, "part=$((%s %% %d / %d))\nfirst=$((gpu - part * %d))\n", place,
                    server_gpus, part_gpus, part_gpus);
    else if (pool->role != POOL_WHOLE)
        text_add(&command, "first=$gpu\n");
    text_printf(&command,
                routed || parts > 1 ? "port=" ROUTED_PORT("gpu") "\n" : "port=${PORT:-8000}\n");
    if (!routed && parts > 1)
        text_add(&command, "((part > 0)) || port=${PORT:-8000}\n");
    engine->add_server(launch, pool, parts, part_gpus, &command);
    text_add(&command, " \"$@\" &");
    text_printf(script,
                "\n# %s: %d of %d GPU%s, on the fleet's GPUs %d to %d.\n"
                "for ((slot = 0; slot < GPUS_PER_NODE; slot++)); do\n"
                "    gpu=$((NODE_RANK * GPUS_PER_NODE + slot))\n"
                "    if ((gpu >= %d && gpu < %d && %s %% %d == 0)); then\n",
                titles[pool->role], pool->servers, server_gpus, server_gpus == 1 ? "" : "s", first,
                end - 1, first, end, place, part_gpus);
    add_indented(script, text_chars(&command), 2);
    text_add(script, "    fi\ndone\n");
}

static void add_routes(const LaunchPool *pool, const FleetEngine *engine, Text *script) {
    static const char *const flags[] = {"", "--prefill ", "--decode "};
    int server_gpus = server_gpus_of(pool);
    text_printf(script,
                "    for ((first = %d; first < %d; first += %d)); do\n"
                "        echo %s\"http://" FLEET_FIRST_HOST ":" ROUTED_PORT("first") "\"%s\n"
                                                                                     "    done\n",
                pool->first_gpu, pool->first_gpu + pool->servers * server_gpus, server_gpus,
                flags[pool->role], pool->role == POOL_PREFILL ? engine->prefill_port : "");
}

/* By default a router gives up on servers that take ten minutes to load. */
static void add_router(Launch *launch, const LaunchPools *pools, const FleetEngine *engine,
                       Text *script) {
    static const char *const policies[] = {[BALANCE_LEAST_LOADED] = "power_of_two",
                                           [BALANCE_ROUND_ROBIN] = "round_robin",
                                           [BALANCE_RANDOM] = "random",
                                           [BALANCE_PREFIX] = "cache_aware"};
    const ServingWorkload *workload = launch->serving;
    text_add(script, "\nroutes() {\n");
    for (int i = pools->count; i-- > 0;)
        add_routes(&pools->items[i], engine, script);
    text_printf(script,
                "}\nif ((NODE_RANK == 0)); then\n"
                "    # shellcheck disable=SC2046 # each word of the routes is an argument\n"
                "    %s --host \"${hosts[0]}\" --port \"${PORT:-8000}\" \\\n"
                "        --worker-startup-timeout-secs 3600 --policy %s %s $(routes) &\n"
                "fi\n",
                engine->router, policies[workload->routing],
                workload->disaggregated ? engine->pools : "--worker-urls");
    if (workload->routing == BALANCE_LEAST_LOADED &&
        (launch->replicas.decode > 2 || launch->replicas.prefill > 2))
        launch_omit(launch, "workload.routing is least-loaded, and the router takes the less "
                            "loaded of two replicas drawn at random.");
}

/* The path of a trace is made absolute, as the script is elsewhere. */
static void add_load(const Launch *launch, Text *script) {
    const ServingWorkload *workload = launch->serving;
    const cJSON *given = json_given(workload->source.json, "requests");
    cJSON *requests = given ? json_clone(launch->arena, given) : json_new_object(launch->arena);
    if (workload->requests.trace_path)
        json_put(requests, json_member(requests, "trace")->string,
                 cJSON_CreateString(path_absolute(launch->arena, workload->requests.trace_path)));
    text_add(script, "\n# What was simulated and no flag says, for `prerun run`:\n");
    launch_add_fact(script, "requests", requests);
    if (json_given(workload->source.json, "targets"))
        launch_add_fact(script, "targets", json_given(workload->source.json, "targets"));
}

void launch_write_fleet(Launch *launch, LaunchPools pools, const FleetEngine *engine) {
    Text *script = launch_commented_file(launch, "serve.sh");
    bool routed = pools.count > 1 || pools.items[0].servers > 1;
    text_add(script,
             "# Its arguments go to each server. Clients connect to the first node, at PORT.\n");
    add_model(launch, script);
    if (!engine->drops_speculation)
        add_draft_model(launch, script);
    add_nodes(launch, script);
    text_add(script, "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n");
    for (int i = pools.count; i-- > 0;)
        add_pool(launch, &pools.items[i], engine, routed, script);
    if (routed)
        add_router(launch, &pools, engine, script);
    text_add(script, "wait -n # when one ends, so do the others\n");
    add_load(launch, script);
}
