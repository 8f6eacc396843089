#include "analysis/timeline.h"

#include <math.h>

enum { MOST_RANKS = 16, MOST_SPANS = 60000, MOST_LINKS = 6 };

/* All ranks of a small job. Of a large one, for some of its stages the rank that is longest on the
 * critical path, and the slowest rank. */
static bool *choose_ranks(Arena *arena, const Job *job, const Outcome *outcome) {
    int count = job->rank_count;
    double *score = ARENA_ARRAY(arena, double, count); /* above 0 for a rank that has spans */
    for (const Span *span = outcome->spans.items;
         span < outcome->spans.items + outcome->spans.count; span++)
        score[span->rank] =
            fmax(score[span->rank], 1) + span->critical * (span->end_s - span->start_s);
    int *best_of_stage = ARENA_ARRAY(arena, int, count); /* the rank, plus 1 */
    int candidates = 0;
    int slowest = 0;
    for (int rank = 0; rank < count; rank++) {
        int *best = &best_of_stage[job->stages[rank]];
        candidates += score[rank] > 0;
        if (score[rank] > (*best ? score[*best - 1] : 0))
            *best = rank + 1;
        if (score[rank] > 0 && outcome->rank_slowdown[rank] > outcome->rank_slowdown[slowest])
            slowest = rank;
    }
    bool *chosen = ARENA_ARRAY(arena, bool, count);
    int stride = 1 + (outcome->stage_count - 1) / MOST_RANKS;
    for (int rank = 0; rank < count; rank++) {
        int stage = job->stages[rank];
        chosen[rank] = candidates <= MOST_RANKS ||
                       (rank == slowest && outcome->rank_slowdown[rank] > 1) ||
                       (best_of_stage[stage] == rank + 1 &&
                        (stage % stride == 0 || stage == outcome->stage_count - 1));
    }
    return chosen;
}

static Cause cause_of(const Block *block) {
    for (size_t i = 0; i < block->ops.count; i++)
        if (block->ops.items[i].kind == OP_KERNEL)
            return block->ops.items[i].cause;
    return block->ops.count > 0 ? block->ops.items[0].cause : CAUSE_HOST;
}

static void describe_span(const Span *span, const Task *task, cJSON *entry) {
    cJSON_AddStringToObject(entry, "name", task->block->name);
    cJSON_AddStringToObject(entry, "phase", phase_names[task->phase]);
    cJSON_AddStringToObject(entry, "cause", cause_names[cause_of(task->block)]);
    cJSON_AddNumberToObject(entry, "micro_batch", task->micro_batch);
    /* A lone collective is drawn while it moves data, not while it waits for its peers. */
    cJSON_AddNumberToObject(entry, "start_s",
                            span->start_s + (task->block->ops.count == 1 ? span->waited_s : 0));
    cJSON_AddNumberToObject(entry, "end_s", span->end_s);
    cJSON_AddBoolToObject(entry, "critical", span->critical);
}

static void describe_links(const Outcome *outcome, cJSON *links) {
    for (size_t i = 0; i < outcome->links.count && cJSON_GetArraySize(links) < MOST_LINKS; i++) {
        const LinkUse *use = &outcome->links.items[i];
        if (!use->profile)
            continue;
        cJSON *link = json_append_object(links);
        cJSON_AddStringToObject(link, "name", use->name);
        cJSON *samples = cJSON_AddArrayToObject(link, "samples");
        for (int slice = 0; slice < PROFILE_SLICES; slice++) {
            double sample[] = {outcome->time_s * slice / PROFILE_SLICES,
                               round(fabs(use->profile[slice]) * 1000) / 1000};
            cJSON_AddItemToArray(samples, cJSON_CreateDoubleArray(sample, 2));
        }
    }
}

typedef LIST(const Span *) Spans;

static void describe_rank(const Job *job, int rank, Spans spans, cJSON *tracks) {
    for (int stream = 0, left = (int)spans.count; left > 0; stream++) {
        cJSON *list = NULL;
        for (size_t i = 0; i < spans.count; i++) {
            const Task *task = program_task(job->programs[rank], spans.items[i]->task);
            if (task->stream != stream)
                continue;
            if (!list) {
                cJSON *track = json_append_object(tracks);
                cJSON_AddNumberToObject(track, "rank", rank);
                cJSON_AddNumberToObject(track, "stage", job->stages[rank]);
                cJSON_AddNumberToObject(track, "stream", stream);
                list = cJSON_AddArrayToObject(track, "spans");
            }
            describe_span(spans.items[i], task, json_append_object(list));
            left--;
        }
    }
}

void timeline_describe(Arena *arena, const Job *job, const Outcome *outcome, cJSON *result) {
    const bool *chosen = choose_ranks(arena, job, outcome);
    Spans *by_rank = ARENA_ARRAY(arena, Spans, job->rank_count);
    size_t kept = 0;
    for (const Span *span = outcome->spans.items;
         span < outcome->spans.items + outcome->spans.count; span++)
        if (chosen[span->rank] && span->end_s > span->start_s && kept++ < MOST_SPANS)
            *LIST_PUSH(arena, &by_rank[span->rank]) = span;
    if (kept > MOST_SPANS)
        result_warn(result, "The timeline holds only its first %d tasks of %zu.", MOST_SPANS, kept);
    cJSON *timeline = cJSON_AddObjectToObject(result, "timeline");
    cJSON_AddNumberToObject(timeline, "time_s", outcome->time_s);
    cJSON *tracks = cJSON_AddArrayToObject(timeline, "tracks");
    for (int rank = 0; rank < job->rank_count; rank++)
        describe_rank(job, rank, by_rank[rank], tracks);
    describe_links(outcome, cJSON_AddArrayToObject(timeline, "links"));
}
