#include "traces/fuse.h"

/* A stretch of a host lane in which it waits for nothing. */
typedef struct {
    int segment;
    double end_s; /* from the segment's start */
} HostClock;

/* The open run of a GPU lane. */
typedef struct {
    int last_node;
    int segment; /* of its launches; 0 when it has none yet */
    double work_s;
    int latest_launch; /* a wait, or -1 */
    double latest_s;   /* its time, less the work before it */
} Run;

Fusion fusion_none(Arena *arena, const RankGraph *graph) {
    return (Fusion){.joins = ARENA_ARRAY(arena, bool, graph->nodes.count),
                    .drops = ARENA_ARRAY(arena, bool, graph->waits.count)};
}

static bool is_host(const Node *node) {
    return node->label->kind == NODE_HOST;
}

static HostClock *host_clocks(Arena *arena, const RankGraph *graph, const double *seconds,
                              Fusion *fusion) {
    HostClock *clocks = ARENA_ARRAY(arena, HostClock, graph->nodes.count);
    HostClock *lanes = ARENA_ARRAY(arena, HostClock, MAX_LANES);
    int segments = 0;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const Node *node = &graph->nodes.items[i];
        HostClock *lane = &lanes[node->lane];
        for (int j = 0; node->queue_full && j < node->wait_count; j++)
            fusion->drops[node->first_wait + j] = true;
        if (lane->segment == 0 || !is_host(node) || (node->wait_count > 0 && !node->queue_full))
            *lane = (HostClock){.segment = ++segments};
        lane->end_s += seconds[i];
        clocks[i] = *lane;
    }
    return clocks;
}

static bool *observed_nodes(Arena *arena, const RankGraph *graph, const Fusion *fusion) {
    bool *observed = ARENA_ARRAY(arena, bool, graph->nodes.count);
    for (size_t i = 0; i < graph->waits.count; i++)
        observed[graph->waits.items[i]] |= !fusion->drops[i];
    return observed;
}

static void drop_early_launches(Arena *arena, const RankGraph *graph, const double *seconds,
                                Fusion *fusion) {
    const HostClock *clocks = host_clocks(arena, graph, seconds, fusion);
    const bool *observed = observed_nodes(arena, graph, fusion);
    Run *runs = ARENA_ARRAY(arena, Run, MAX_LANES);
    for (int i = 0; i < (int)graph->nodes.count; i++) {
        const Node *node = &graph->nodes.items[i];
        Run *run = &runs[node->lane];
        int launch = node->wait_count == 1 ? graph->waits.items[node->first_wait] : -1;
        bool only_launched = launch >= 0 && is_host(&graph->nodes.items[launch]);
        bool is_plain =
            !is_host(node) && !node->meeting && (only_launched || node->wait_count == 0);
        if (!is_plain || observed[run->last_node] ||
            (only_launched && clocks[launch].segment != run->segment))
            *run = (Run){.latest_launch = -1};
        if (is_plain && only_launched) {
            double time_s = clocks[launch].end_s - run->work_s;
            bool is_latest = run->segment == 0 || time_s > run->latest_s;
            int beaten = is_latest ? run->latest_launch : node->first_wait;
            if (beaten >= 0)
                fusion->drops[beaten] = true;
            /* The run's first launch always stays, as it decides when the run may begin. */
            if (is_latest)
                *run = (Run){0, clocks[launch].segment, run->work_s,
                             run->segment == 0 ? -1 : node->first_wait, time_s};
        }
        run->work_s += seconds[i];
        run->last_node = i;
    }
}

static bool are_alike(const Node *a, const Node *b) {
    NodeKind kind_a = a->label->kind == NODE_DEVICE_COPY ? NODE_KERNEL : a->label->kind;
    NodeKind kind_b = b->label->kind == NODE_DEVICE_COPY ? NODE_KERNEL : b->label->kind;
    return kind_a == kind_b && a->cause == b->cause && !a->meeting;
}

Fusion fusion_find(Arena *arena, const RankGraph *graph, const double *seconds) {
    Fusion fusion = fusion_none(arena, graph);
    Arena *scratch = arena_new();
    drop_early_launches(scratch, graph, seconds, &fusion);
    const bool *observed = observed_nodes(scratch, graph, &fusion);
    int *lasts = ARENA_ARRAY(scratch, int, MAX_LANES); /* counted from 1 */
    for (int i = 0; i < (int)graph->nodes.count; i++) {
        const Node *node = &graph->nodes.items[i];
        int last = lasts[node->lane] - 1;
        bool joins = last >= 0 && !observed[last] && are_alike(&graph->nodes.items[last], node);
        for (int j = 0; j < node->wait_count; j++)
            joins = joins && fusion.drops[node->first_wait + j];
        fusion.joins[i] = joins;
        lasts[node->lane] = i + 1;
    }
    arena_free(scratch);
    return fusion;
}
