#include "run/trial/timeline.h"

#include <math.h>

enum { MOST_RANKS = 16, MOST_SPANS_APART = 10000, MOST_SPANS = 60000, MOST_LINKS = 6 };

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

typedef LIST(Span) Spans;

/* A lone collective is drawn while it moves data, not while it waits for its peers. */
static Span as_drawn(const Program *program, Span span) {
    if (program_task(program, span.task)->block->ops.count == 1)
        span.start_s += span.waited_s;
    return span;
}

static void describe_span(const Span *span, const Task *task, int joined, cJSON *entry) {
    if (joined > 0)
        json_add_text(entry, "name", "%s and %d more", task->block->name, joined);
    else
        cJSON_AddStringToObject(entry, "name", task->block->name);
    cJSON_AddStringToObject(entry, "phase", phase_names[task->phase]);
    cJSON_AddStringToObject(entry, "cause", cause_names[cause_of(task->block)]);
    JSON_ADD_NUMBERS(entry, {"micro_batch", task->micro_batch}, {"start_s", span->start_s},
                     {"end_s", span->end_s});
    cJSON_AddBoolToObject(entry, "critical", span->critical);
}

static void describe_links(const Outcome *outcome, cJSON *links) {
    for (size_t i = 0; i < outcome->links.count && cJSON_GetArraySize(links) < MOST_LINKS; i++) {
        const LinkUse *use = &outcome->links.items[i];
        /* Inside a node the load is known only as a mean over many layers. */
        if (!use->profile || use->tier < TIER_NIC)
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

typedef struct {
    const Job *job;
    double join_gap_s; /* tasks of one pass that are no further apart are drawn as one */
    size_t drawn;
    cJSON *tracks;
} Drawing;

static bool joins(const Drawing *drawing, const Span *span, const Span *next) {
    const Program *program = drawing->job->programs[span->rank];
    const Task *task = program_task(program, span->task);
    const Task *next_task = program_task(program, next->task);
    return next->start_s - span->end_s <= drawing->join_gap_s && task->phase == next_task->phase &&
           task->micro_batch == next_task->micro_batch &&
           cause_of(task->block) == cause_of(next_task->block);
}

static void describe_track(Drawing *drawing, int rank, int stream, Spans spans) {
    cJSON *track = json_append_object(drawing->tracks);
    JSON_ADD_NUMBERS(track, {"rank", rank}, {"stage", drawing->job->stages[rank]},
                     {"stream", stream});
    cJSON *list = cJSON_AddArrayToObject(track, "spans");
    for (size_t i = 0; i < spans.count;) {
        Span span = spans.items[i++];
        int joined = 0;
        for (; i < spans.count && joins(drawing, &span, &spans.items[i]); i++, joined++) {
            span.end_s = spans.items[i].end_s;
            span.critical |= spans.items[i].critical;
        }
        if (drawing->drawn++ < MOST_SPANS)
            describe_span(&span, program_task(drawing->job->programs[rank], span.task), joined,
                          json_append_object(list));
    }
}

static void describe_rank(Arena *arena, Drawing *drawing, int rank, Spans spans) {
    Spans *by_stream = ARENA_ARRAY(arena, Spans, MAX_STREAMS);
    for (const Span *span = spans.items; span < spans.items + spans.count; span++)
        *LIST_PUSH(arena,
                   &by_stream[program_task(drawing->job->programs[rank], span->task)->stream]) =
            *span;
    for (int stream = 0; stream < MAX_STREAMS && drawing->drawn <= MOST_SPANS; stream++)
        if (by_stream[stream].count > 0)
            describe_track(drawing, rank, stream, by_stream[stream]);
}

void timeline_describe(Arena *arena, const Job *job, const Outcome *outcome, cJSON *result) {
    const bool *chosen = choose_ranks(arena, job, outcome);
    Spans *by_rank = ARENA_ARRAY(arena, Spans, job->rank_count);
    size_t count = 0;
    for (const Span *span = outcome->spans.items;
         span < outcome->spans.items + outcome->spans.count; span++)
        if (chosen[span->rank] && span->end_s > span->start_s) {
            *LIST_PUSH(arena, &by_rank[span->rank]) = as_drawn(job->programs[span->rank], *span);
            count++;
        }
    cJSON *timeline = cJSON_AddObjectToObject(result, "timeline");
    cJSON_AddNumberToObject(timeline, "time_s", outcome->time_s);
    Drawing drawing = {.job = job,
                       .join_gap_s = count > MOST_SPANS_APART ? outcome->time_s / 2000 : -INFINITY,
                       .tracks = cJSON_AddArrayToObject(timeline, "tracks")};
    for (int rank = 0; rank < job->rank_count; rank++)
        if (by_rank[rank].count > 0)
            describe_rank(arena, &drawing, rank, by_rank[rank]);
    describe_links(outcome, cJSON_AddArrayToObject(timeline, "links"));
    /* Not a warning of the result's, which must not depend on whether a timeline was asked for. */
    if (count > MOST_SPANS_APART)
        json_add_text(timeline, "note",
                      "The timeline has %zu tasks, so those that follow closely in one pass are "
                      "drawn as one%s.",
                      count,
                      drawing.drawn > MOST_SPANS ? ", and its last tracks are left out" : "");
}
