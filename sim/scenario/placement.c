#include "sim/scenario/placement.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/random.h"
#include "platforms/hostlist.h"

enum { JOB_NODES_PER_STORAGE_NODE = 16 };

/* One job's wish for nodes. */
typedef struct {
    int gpus;
    Placement placement;
    const char *nodes;
    Source source;
} Claim;

typedef LIST(Claim) Claims;

static int nodes_for(const Platform *platform, int gpus) {
    return (gpus + platform->gpus_per_node - 1) / platform->gpus_per_node;
}

int neighbour_gpu_count(const Neighbour *neighbour, int job_gpus) {
    return neighbour->gpus > 0 ? neighbour->gpus : job_gpus;
}

/* The job's, its neighbours', and last the storage's. */
static Claims list_claims(Arena *arena, const Scenario *scenario, const Platform *platform,
                          int job_gpus) {
    Claims claims = {0};
    *LIST_PUSH(arena, &claims) =
        (Claim){job_gpus, scenario->placement, scenario->nodes, scenario->source};
    Source neighbours = source_member(arena, scenario->source, "neighbours");
    for (size_t i = 0; i < scenario->neighbours.count; i++) {
        const Neighbour *neighbour = &scenario->neighbours.items[i];
        *LIST_PUSH(arena, &claims) =
            (Claim){neighbour_gpu_count(neighbour, job_gpus), neighbour->placement,
                    neighbour->nodes, source_item(arena, neighbours, (int)i)};
    }
    if (scenario->has_checkpoint_burst) {
        int nodes = scenario->checkpoint_burst.storage_nodes;
        if (nodes == 0)
            nodes = 1 + (nodes_for(platform, job_gpus) - 1) / JOB_NODES_PER_STORAGE_NODE;
        *LIST_PUSH(arena, &claims) = (Claim){.gpus = nodes * platform->gpus_per_node};
    }
    return claims;
}

static bool listed_nodes(Arena *arena, const Claim *claim, TextList *names, Error *err) {
    Source list = source_member(arena, claim->source, "nodes");
    *names = (TextList){0};
    return !claim->nodes || hostlist_expand(arena, claim->nodes, list.file, list.key, names, err);
}

static double trailing_number(const char *name) {
    const char *digits = name + strlen(name);
    while (digits > name && isdigit((unsigned char)digits[-1]))
        digits--;
    return strtod(digits, NULL);
}

/* The share of each NVLink domain that a job uses. */
static double segment_share(const Platform *platform, const Claim *claim) {
    bool in_segments = placement_keeps_domains(claim->placement) && !claim->nodes;
    return in_segments
               ? (double)platform_segment_gpus(platform, claim->gpus) / platform->domain_gpus
               : 1;
}

bool placement_fabric_gpus(Arena *arena, const Scenario *scenario, const Platform *platform,
                           int job_gpus, int *out, Error *err) {
    Claims claims = list_claims(arena, scenario, platform, job_gpus);
    double claimed = 0;
    double spanned = 0;
    for (const Claim *claim = claims.items; claim < claims.items + claims.count; claim++) {
        TextList names;
        if (!listed_nodes(arena, claim, &names, err))
            return false;
        claimed += nodes_for(platform, claim->gpus);
        if (claim->placement == PLACEMENT_FRAGMENTED)
            spanned = fmax(spanned, ceil(nodes_for(platform, claim->gpus) / scenario->free_share));
        if (segment_share(platform, claim) < 1)
            spanned = fmax(
                spanned,
                ceil(nodes_for(platform, claim->gpus) / segment_share(platform, claim) - 1e-6));
        for (size_t i = 0; i < names.count; i++) /* generated nodes are numbered from 0 */
            spanned = fmax(spanned, trailing_number(names.items[i]) + 1);
    }
    bool fixed = platform->nodes > 0 || platform->network_import;
    if (claims.count > 1 && platform->nodes > 0 && claimed > platform->nodes)
        return BAD_SOURCE(err, scenario->source,
                          "the job, its neighbours and storage need %.0f nodes, and "
                          "the platform has %d; make them smaller, or raise platform.nodes",
                          claimed, platform->nodes);
    double gpus = fmax(claimed, fixed ? 0 : spanned) * platform->gpus_per_node;
    if (gpus > MAX_FABRIC_GPUS && gpus > job_gpus + platform->gpus_per_node)
        return BAD_SOURCE(err, scenario->source,
                          "its jobs and node lists need a fabric of %.0f GPUs; "
                          "the most is %d",
                          gpus, MAX_FABRIC_GPUS);
    *out = claims.count == 1 && (fixed || spanned == 0) ? job_gpus : (int)gpus;
    return true;
}

typedef struct {
    Arena *arena;
    const Fabric *fabric;
    bool *taken; /* by node */
    Map node_of_name;
} Pool;

static bool take_listed(Pool *pool, const Claim *claim, int *nodes, int count, Error *err) {
    const Fabric *fabric = pool->fabric;
    Source list = source_member(pool->arena, claim->source, "nodes");
    TextList names;
    if (!listed_nodes(pool->arena, claim, &names, err))
        return false;
    if (names.count < (size_t)count)
        return BAD_SOURCE(err, list, "names %zu nodes, but %d GPUs need %d; list more", names.count,
                          claim->gpus, count);
    for (int node = (int)pool->node_of_name.count; node < fabric->node_count; node++)
        map_put(&pool->node_of_name, pool->arena, random_mix_text(0, fabric->node_names[node]),
                &pool->taken[node]);
    for (int i = 0; i < count; i++) {
        bool *taken = map_get(&pool->node_of_name, random_mix_text(0, names.items[i]));
        if (!taken)
            return BAD_SOURCE(
                err, list, "the fabric has no node \"%s\"; its nodes run from %s to %s",
                names.items[i], fabric->node_names[0], fabric->node_names[fabric->node_count - 1]);
        if (*taken)
            return BAD_SOURCE(err, list, "%s is named twice; give each node to one job, once",
                              names.items[i]);
        *taken = true;
        nodes[i] = (int)(taken - pool->taken);
    }
    return true;
}

/* Puts first the nodes that a scheduler finds free: the same share under every leaf. */
static void prefer_fragments(Pool *pool, double free_share, int *order) {
    const Fabric *fabric = pool->fabric;
    int *seen = ARENA_ARRAY(pool->arena, int, fabric->vertices.count + 1);
    int first = 0;
    int last = fabric->node_count;
    for (int node = 0; node < fabric->node_count; node++) {
        int before = seen[fabric_node_leaf(fabric, node) + 1]++;
        bool is_free = ceil((before + 1) * free_share - 1e-9) > ceil(before * free_share - 1e-9);
        order[is_free ? first++ : --last] = node;
    }
}

static void shuffle_domains(Pool *pool, uint64_t seed, int *order) {
    const Platform *platform = pool->fabric->platform;
    int total = pool->fabric->node_count, node_gpus = platform->gpus_per_node;
    int *firsts = ARENA_ARRAY(pool->arena, int, total);
    int domains = 0;
    for (int node = 0; node < total; node++)
        if (platform_domain_start(platform, node * node_gpus) == node * node_gpus)
            firsts[domains++] = node;
    /* A last domain that is short stays last, or the job's groups would straddle all after it. */
    bool ends_short = (total - firsts[domains - 1]) * node_gpus < platform->domain_gpus;
    random_shuffle(&(Random){.seed = seed}, firsts, domains - ends_short);
    for (int i = 0, placed = 0; i < domains; i++)
        for (int node = firsts[i];
             node < total &&
             platform_domain_start(platform, node * node_gpus) == firsts[i] * node_gpus;
             node++)
            order[placed++] = node;
}

/* Keeps their order. */
static void prefer_segments(Pool *pool, double share, int *order) {
    const Fabric *fabric = pool->fabric;
    const Platform *platform = fabric->platform;
    const int *before = arena_copy(pool->arena, order, fabric->node_count, sizeof *order);
    long segment_gpus = lround(platform->domain_gpus * share);
    int first = 0;
    int last = fabric->node_count;
    for (int i = 0; i < fabric->node_count; i++) {
        int gpu = before[i] * platform->gpus_per_node;
        order[gpu - platform_domain_start(platform, gpu) < segment_gpus ? first++ : --last] =
            before[i];
    }
}

static void take_free(Pool *pool, const Claim *claim, double free_share, uint64_t seed, int *nodes,
                      int count) {
    int total = pool->fabric->node_count;
    int *order = ARENA_ARRAY(pool->arena, int, total);
    for (int node = 0; node < total; node++)
        order[node] = node;
    if (claim->placement == PLACEMENT_RANDOM)
        random_shuffle(&(Random){.seed = seed}, order, total);
    if (claim->placement == PLACEMENT_SCATTERED)
        shuffle_domains(pool, seed, order);
    if (claim->placement == PLACEMENT_FRAGMENTED)
        prefer_fragments(pool, free_share, order);
    double share = segment_share(pool->fabric->platform, claim);
    if (share < 1 && count <= total * share + 1e-6)
        prefer_segments(pool, share, order);
    for (int i = 0, found = 0; i < total && found < count; i++)
        if (!pool->taken[order[i]]) {
            pool->taken[order[i]] = true;
            nodes[found++] = order[i];
        }
}

static int *gpus_of(Arena *arena, const Platform *platform, const int *nodes, int count) {
    int *gpus = ARENA_ARRAY(arena, int, count);
    for (int rank = 0; rank < count; rank++)
        gpus[rank] = nodes[rank / platform->gpus_per_node] * platform->gpus_per_node +
                     rank % platform->gpus_per_node;
    return gpus;
}

bool placement_allocate(Arena *arena, const Scenario *scenario, const Fabric *fabric, int job_gpus,
                        uint64_t seed, Allocation *out, Error *err) {
    const Platform *platform = fabric->platform;
    Claims claims = list_claims(arena, scenario, platform, job_gpus);
    Pool pool = {
        .arena = arena, .fabric = fabric, .taken = ARENA_ARRAY(arena, bool, fabric->node_count)};
    int **gpus = ARENA_ARRAY(arena, int *, claims.count);
    /* Named nodes go first, so that no other job takes them. */
    for (int named = 1; named >= 0; named--)
        for (size_t i = 0; i < claims.count; i++) {
            const Claim *claim = &claims.items[i];
            if ((claim->nodes != NULL) != named)
                continue;
            int count = nodes_for(platform, claim->gpus);
            int *nodes = ARENA_ARRAY(arena, int, count);
            if (!named)
                take_free(&pool, claim, scenario->free_share, random_mix(seed, i), nodes, count);
            else if (!take_listed(&pool, claim, nodes, count, err))
                return false;
            gpus[i] = gpus_of(arena, platform, nodes, claim->gpus);
        }
    *out = (Allocation){.rank_gpus = gpus[0], .neighbour_gpus = gpus + 1};
    if (scenario->has_checkpoint_burst) {
        out->storage_gpus = gpus[claims.count - 1];
        out->storage_gpu_count = claims.items[claims.count - 1].gpus;
    }
    return true;
}
