/* A script that starts vLLM or SGLang, as one serving workload. A workload has one engine's
 * settings for all its replicas, so a key on which the script's servers disagree is asked for. */
#include <math.h>
#include <string.h>

#include "base/map.h"
#include "base/random.h"
#include "workloads/import/readers.h"
#include "workloads/import/scripts/launcher.h"
#include "workloads/import/serving/server.h"

enum { MAX_UNLIKE_PROGRAMS = 256 };

typedef struct {
    cJSON *keys; /* what its programs agree on; NULL while it has none */
    double servers, server_replicas;
} Pool;

typedef struct {
    Draft draft;
    const cJSON *stated_model;
    Engine engine;
    Launches launches;
    Pool prefill, decode, load;
    double routed_prefills; /* the prefill servers that a router lists, wherever they start */
    Map known;              /* from the flags of a program to its Server */
} Fleet;

static void add_once(cJSON *list, const char *text) {
    for (const cJSON *item = list->child; item; item = item->next)
        if (strcmp(item->valuestring, text) == 0)
            return;
    json_append_text(list, "%s", text);
}

static void add_all(cJSON *list, const cJSON *texts, const char *prefix, Arena *arena) {
    for (const cJSON *item = texts->child; item && cJSON_GetArraySize(list) < 1000;
         item = item->next)
        add_once(list, arena_printf(arena, "%s%s",
                                    text_starts_with(item->valuestring, "parallel.") ? prefix : "",
                                    item->valuestring));
}

static void remove_key(cJSON *workload, const char *key) {
    const char *dot = strchr(key, '.');
    for (cJSON *item = workload->child; item; item = item->next)
        if (strlen(item->string) == strcspn(key, ".") && text_starts_with(key, item->string)) {
            if (dot && cJSON_IsObject(item))
                remove_key(item, dot + 1);
            else
                cJSON_Delete(cJSON_DetachItemViaPointer(workload, item));
            return;
        }
}

static bool is_section(const char *key) {
    static const char *const sections[] = {"parallel", "software", "speculative", "requests", NULL};
    return name_index(key, sections) >= 0;
}

/* The dotted keys whose values differ, or that only one of the two has. */
static void find_differences(Arena *arena, const cJSON *a, const cJSON *b, const char *prefix,
                             cJSON *keys) {
    for (int side = 0; side < 2; side++)
        for (const cJSON *item = (side ? b : a)->child; item; item = item->next) {
            const cJSON *other = cJSON_GetObjectItemCaseSensitive(side ? a : b, item->string);
            const char *key = arena_printf(arena, "%s%s", prefix, item->string);
            if (other && is_section(key))
                find_differences(arena, item, other, arena_printf(arena, "%s.", key), keys);
            else if (!cJSON_Compare(item, other, true) && strcmp(key, "imported") != 0)
                add_once(keys, key);
        }
}

static cJSON *differences(Arena *arena, const cJSON *a, const cJSON *b) {
    cJSON *keys = json_adopt(arena, cJSON_CreateArray());
    find_differences(arena, a, b, "", keys);
    return keys;
}

/* Takes away the flags that tell one copy of a server from another. Returns whether this is the
 * first node of its replica. */
static bool take_place(Draft *draft) {
    static const char *const ranks[] = {"--node-rank", "--data-parallel-start-rank",
                                        "--data-parallel-rank"};
    static const char *const addresses[] = {"--host",
                                            "--port",
                                            "--nnodes",
                                            "--master-addr",
                                            "--master-port",
                                            "--dist-init-addr",
                                            "--data-parallel-address",
                                            "--data-parallel-rpc-port",
                                            "--data-parallel-size-local",
                                            "--base-gpu-id",
                                            "--disaggregation-bootstrap-port",
                                            "--disaggregation-mode",
                                            "--kv-transfer-config.kv_role",
                                            "--kv-transfer-config.kv_connector",
                                            "--kv-transfer-config.kv_port",
                                            "--kv-transfer-config.kv_rank"};
    bool is_first = !setting_take(draft, "--headless");
    for (size_t i = 0; i < COUNT_OF(ranks); i++) {
        is_first &= !(json_given_number(draft->settings, ranks[i]) > 0);
        setting_take(draft, ranks[i]);
    }
    for (size_t i = 0; i < COUNT_OF(addresses); i++)
        setting_take(draft, addresses[i]);
    return is_first;
}

static void join(Fleet *fleet, Pool *pool, const Launched *program) {
    Draft *whole = &fleet->draft;
    Arena *arena = whole->arena;
    Draft draft = draft_start(arena, (Source){program->flags, .file = whole->file}, "",
                              json_text(whole->workload, "software.base"), whole->err);
    bool spans_nodes = json_at(draft.settings, "--nnodes") ||
                       json_at(draft.settings, "--data-parallel-size-local");
    bool is_first = take_place(&draft);
    uint64_t key =
        random_mix_text(pool == &fleet->prefill, json_print(arena, draft.settings, false));
    Server *server = map_get(&fleet->known, key);
    if (!server) {
        server = arena_copy(
            arena,
            &(Server){draft, program->command, fleet->stated_model, 1, pool == &fleet->prefill}, 1,
            sizeof *server);
        map_put(&fleet->known, arena, key, server);
        if (program->role == PROGRAM_BENCHMARK)
            benchmark_read(&server->draft, program->engine);
        else
            (program->engine == ENGINE_VLLM ? vllm_read_server : sglang_read_server)(server);
        launcher_note_environment(program->command, server->draft.assumed);
        const cJSON *keys;
        whole->failed = !settings_finish(&server->draft, "*", &keys);
        const char *prefix = pool == &fleet->prefill ? "prefill_pool." : "";
        pool->keys = pool->keys ? pool->keys : json_clone(arena, keys);
        add_all(whole->needs, differences(arena, pool->keys, keys), prefix, arena);
        add_all(whole->needs, server->draft.needs, prefix, arena);
        add_all(whole->assumed, server->draft.assumed, "", arena);
        if (program->role == PROGRAM_SERVER)
            add_all(whole->ignored, server->draft.ignored, "", arena);
    }
    pool->servers += is_first * (spans_nodes ? 1 : fmax(launcher_tasks(program->command), 1));
    pool->server_replicas = server->replicas;
    if (fleet->known.count > MAX_UNLIKE_PROGRAMS)
        draft_refuse(whole, NULL,
                     "starts more than %d different servers and benchmarks; keep one fleet",
                     MAX_UNLIKE_PROGRAMS);
}

/* Whether some command names the port after a flag such as --prefill or --prefiller-ports. */
static bool is_named_for_prefill(const ShellScript *script, const char *port) {
    for (size_t i = 0; i < script->commands.count && *port; i++) {
        ShellWords words = script->commands.items[i].words;
        bool lists = false;
        for (size_t j = 0; j < words.count; j++) {
            const char *word = words.items[j].text;
            lists = *word == '-' ? text_starts_with(word, "--prefill") : lists;
            if (lists && strstr(word, port))
                return true;
        }
    }
    return false;
}

/* With vLLM's kv_both, only the proxy in front knows. */
static bool prefills(const ShellScript *script, const Launched *server) {
    const char *role = json_text(server->flags, "--kv-transfer-config.kv_role");
    return names_match(json_text(server->flags, "--disaggregation-mode"), "prefill") ||
           names_match(role, "kv_producer") ||
           (names_match(role, "kv_both") &&
            is_named_for_prefill(script, json_text(server->flags, "--port")));
}

/* Prompts are the prefill pool's business. A workload says by the pools' widths which of them
 * overlaps or balances, and DeepEP takes one mode for prompts and the other for decoding. */
static void merge_pools(Fleet *fleet) {
    static const char *const prompt_keys[] = {"max_batch_tokens",   "chunked_prefill",
                                              "prefix_caching",     "host_cache",
                                              "software.by_memory", NULL};
    static const char *const expert_keys[] = {"dispatch", "overlap_batches", "balance_experts",
                                              "redundant_experts", NULL};
    Draft *draft = &fleet->draft;
    cJSON *decode = fleet->decode.keys, *prefill = fleet->prefill.keys;
    const cJSON *item;
    cJSON_ArrayForEach (item, differences(draft->arena, decode, prefill)) {
        const char *key = item->valuestring;
        const cJSON *own = json_at(prefill, key);
        int expert_key = name_index(key, expert_keys);
        if (text_starts_with(key, "parallel.") || (expert_key >= 0 && !own))
            continue;
        if (name_index(key, prompt_keys) >= 0 || (expert_key >= 0 && !json_at(decode, key))) {
            remove_key(decode, key);
            draft->failed |= own && !json_set(decode, key, own, draft->err);
        } else if (expert_key >= 0 && expert_key < 3) {
            json_put(decode, key, cJSON_CreateString(expert_key == 0 ? "deepep" : "across-nodes"));
        } else {
            json_append_text(
                draft->assumed,
                "The pools differ in workload.%s, and both are simulated with the decode pool's.",
                key);
        }
    }
}

static void write_pools(Fleet *fleet) {
    Draft *draft = &fleet->draft;
    if (fleet->prefill.keys && fleet->decode.keys)
        merge_pools(fleet);
    const Pool *pools[] = {&fleet->decode, &fleet->prefill, &fleet->load};
    for (size_t i = 0; i < COUNT_OF(pools); i++)
        if (pools[i]->keys && (pools[i] != &fleet->prefill || !fleet->decode.keys)) {
            cJSON_DeleteItemFromObjectCaseSensitive(pools[i]->keys, "imported");
            draft_lay_over(draft, pools[i]->keys);
        }
    if (fleet->prefill.keys) {
        draft_number(
            draft, "prefill_pool.replicas",
            fmax(fleet->routed_prefills > 0 ? fleet->routed_prefills : fleet->prefill.servers, 1) *
                fleet->prefill.server_replicas);
        json_add_copy(json_member(draft->workload, "prefill_pool"), "parallel",
                      json_at(fleet->prefill.keys, "parallel"));
    }
    if (!fleet->decode.keys)
        json_append_text(
            draft->assumed,
            "The script starts only prefill servers: those that decode are taken to be like them.");
    if (!fleet->load.keys)
        draft_need(draft, "requests");
}

static void read_router(Fleet *fleet, const Launched *router) {
    const char *policy = json_text(router->flags, "--policy");
    if (json_at(router->flags, "--prefill-policy") || json_at(router->flags, "--decode-policy"))
        add_once(
            fleet->draft.assumed,
            "The router has a policy for each pool, and both are simulated with workload.routing.");
    server_write_routing(&fleet->draft, *policy ? policy : "cache_aware");
    fleet->routed_prefills = 0;
    for (size_t i = 0; i < router->command->words.count; i++)
        fleet->routed_prefills += strcmp(router->command->words.items[i].text, "--prefill") == 0;
}

static void read_programs(Fleet *fleet, const ShellScript *script) {
    Draft *draft = &fleet->draft;
    bool transfers = false;
    for (size_t i = 0; i < fleet->launches.programs.count && !draft->failed; i++) {
        const Launched *program = &fleet->launches.programs.items[i];
        transfers |= json_at(program->flags, "--kv-transfer-config") ||
                     json_at(program->flags, "--disaggregation-mode");
        if (program->role == PROGRAM_ROUTER)
            read_router(fleet, program);
        else if (program->role == PROGRAM_BENCHMARK)
            join(fleet, &fleet->load, program);
        else if (program->engine != fleet->engine)
            draft_refuse(draft, NULL, "starts both vLLM and SGLang; keep one of them");
        else
            join(fleet, prefills(script, program) ? &fleet->prefill : &fleet->decode, program);
    }
    if (transfers && !fleet->prefill.keys)
        json_append_text(
            draft->assumed,
            "The server exchanges its cache, and the script starts none that only "
            "prefills. If one runs elsewhere, set workload.prefill_pool.replicas; for a "
            "cache on the host, set workload.host_cache.");
}

bool serving_script_try(Arena *arena, SettingsFile file, const cJSON **workload, Error *err) {
    if (!strstr(file.text, "vllm") && !strstr(file.text, "sglang"))
        return true;
    ShellScript script;
    Launches launches;
    Error fault;
    bool is_whole = shell_read(arena, file.path, file.text, &script, &fault);
    if (!launches_find(arena, &script, &launches, err))
        return false;
    const Launched *first = NULL;
    for (size_t i = launches.programs.count; i-- > 0;)
        first =
            launches.programs.items[i].role == PROGRAM_SERVER ? &launches.programs.items[i] : first;
    bool names_server =
        strstr(file.text, "vllm serve") || strstr(file.text, "sglang.launch_server");
    if (!is_whole && (first || names_server)) {
        *err = fault;
        return false;
    }
    if (!first)
        return script.exit_line == 0 || !names_server ||
               BAD_INPUT(err, file.path, arena_printf(arena, "line %d", script.exit_line),
                         "with no arguments, the script ends here before it starts a server; set "
                         "what it checks for above that line, or give only the server's command");
    bool is_vllm = first->engine == ENGINE_VLLM;
    Fleet fleet = {.draft = draft_start(arena, (Source){json_new_object(arena), .file = file.path},
                                        is_vllm ? "vLLM script" : "SGLang script",
                                        is_vllm ? "vllm" : "sglang", err),
                   .stated_model = file.stated_model,
                   .engine = first->engine,
                   .launches = launches};
    Draft *draft = &fleet.draft;
    draft_text(draft, "kind", "serving");
    read_programs(&fleet, &script);
    if (draft->failed)
        return false;
    write_pools(&fleet);
    for (const cJSON *need = draft->needs->child; need; need = need->next)
        remove_key(draft->workload, need->valuestring);
    for (size_t i = 0; i < script.notes.count + launches.notes.count && i < 20; i++)
        add_once(draft->assumed, i < script.notes.count
                                     ? script.notes.items[i]
                                     : launches.notes.items[i - script.notes.count]);
    *workload = draft->workload;
    return !draft->failed;
}
