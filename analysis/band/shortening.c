#include "analysis/band/shortening.h"

#include <math.h>

#include "workloads/training/divide.h"

/* Less is a tenth of a second, which is not worth a further batch. */
static const double costly_work = 1e5;
static const double most_miss = 0.005;

/* Two and three rounds of the pipeline show its steady state. A scenario, and lengths that are
 * drawn, may make one micro-batch unlike the next. */
static Shortening shortening_of(const CaseResult *result) {
    enum { SHORTER = 2, LONGER = 3, LEAST_SAVING = 2 };
    const Training *training = result->run ? result->prepared->workload->training : NULL;
    Layout layout;
    if (!training || !(json_number(result->run->json, "work") > costly_work) ||
        result->prepared->c.scenario.json || result->prepared->c.detail_rank ||
        training->seq_len_spread > 0 || training->batch_split != BATCH_SPLIT_EVEN ||
        !training_divides(training, result->prepared->c.gpus, &layout))
        return (Shortening){0};
    double rounds = (double)layout.micro_batches / training->parallel.pp;
    if (rounds < LEAST_SAVING * (SHORTER + LONGER))
        return (Shortening){0};
    double round_batch = round(layout.global_batch / rounds);
    return (Shortening){{SHORTER * round_batch, LONGER * round_batch},
                        (rounds - LONGER) / (LONGER - SHORTER),
                        .correction = 1};
}

static double extended(const Shortening *shortening, double shorter, double longer) {
    return shortening->correction * fmax(longer + shortening->reach * (longer - shorter), 0);
}

static CaseResult joined(Arena *arena, const Shortening *shortening, const CaseResult steps[2]) {
    const RunResult *shorter = steps[0].run, *longer = steps[1].run;
    if (!shorter || !longer)
        return steps[shorter ? 1 : 0];
    RunResult *run = ARENA_NEW(arena, RunResult);
    run->step_time_s = extended(shortening, shorter->step_time_s, longer->step_time_s);
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        run->breakdown_s[cause] =
            extended(shortening, shorter->breakdown_s[cause], longer->breakdown_s[cause]);
    return (CaseResult){.run = run};
}

bool shortened_run(const Runner *runner, Arena *arena, const Case *cases,
                   const Shortening *shortenings, size_t count, CaseResult *results, Error *err) {
    LIST(Case) steps = {0};
    for (size_t i = 0; i < count; i++) {
        const double *batches = shortenings[i].batches;
        if (batches[0] == 0)
            *LIST_PUSH(arena, &steps) = cases[i];
        for (int k = 0; k < 2 && batches[0] > 0; k++) {
            Case *step = LIST_PUSH(arena, &steps);
            *step = cases[i];
            if (!case_set_number(arena, step, "workload.global_batch", batches[k], err))
                return false;
        }
    }
    CaseResult *ran = ARENA_ARRAY(arena, CaseResult, steps.count);
    if (count > 0 && !runner_run(runner, arena, steps.items, steps.count, ran, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        bool is_whole = shortenings[i].batches[0] == 0;
        results[i] = is_whole ? *ran : joined(arena, &shortenings[i], ran);
        ran += is_whole ? 1 : 2;
    }
    return true;
}

bool shortenings_find(const Runner *runner, Arena *arena, const CaseResult *results, size_t count,
                      Shortening *out, Error *err) {
    Case *cases = ARENA_ARRAY(arena, Case, count);
    Shortening *tried = ARENA_ARRAY(arena, Shortening, count);
    size_t tried_count = 0;
    for (size_t i = 0; i < count; i++) {
        out[i] = shortening_of(&results[i]);
        if (out[i].batches[0] == 0)
            continue;
        cases[tried_count] = results[i].prepared->c;
        cases[tried_count].skip_blame = true;
        cases[tried_count].timeline = false;
        tried[tried_count++] = out[i];
    }
    CaseResult *told = ARENA_ARRAY(arena, CaseResult, tried_count);
    if (!shortened_run(runner, arena, cases, tried, tried_count, told, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (out[i].batches[0] == 0)
            continue;
        const RunResult *run = (told++)->run;
        out[i].correction = run ? results[i].run->step_time_s / run->step_time_s : 0;
        if (!(fabs(out[i].correction - 1) < most_miss))
            out[i] = (Shortening){0};
    }
    return true;
}
