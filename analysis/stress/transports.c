#include "analysis/stress/transports.h"

#include <math.h>

#include "base/units.h"

/* InfiniBand, RoCE and Ultra Ethernet. */
static const CongestionControl controls[] = {CONGESTION_CREDITS, CONGESTION_DCQCN, CONGESTION_NSCC};
enum { CONTROLS = COUNT_OF(controls), HALVINGS = 4 };

/* Switches differ by about this much either way, in their buffers and in when they pause. */
static const double buffer_factor = 8;
static const double worst_incast_loss = 0.8;

typedef struct {
    const char *name;
    Case cases[CONTROLS];
    double times_s[CONTROLS]; /* INFINITY where the job cannot run; 0 until known */
} Row;

typedef struct {
    const Runner *runner;
    Arena *arena;
    double limit; /* the largest ratio of two times that is still a tie */
    CongestionControl own;
    LIST(Row) rows;
} Contest;

double stressed_time_s(const RunResult *run) {
    double seconds = !run ? NAN : isnan(run->step_time_s) ? run->e2e_s.mean : run->step_time_s;
    return isfinite(seconds) ? seconds : INFINITY;
}

/* A buffer of 0 leaves the platform's own. */
static bool add_row(Contest *contest, Scene scene, double buffer_bytes, Error *err) {
    Arena *arena = contest->arena;
    Row *row = LIST_PUSH(arena, &contest->rows);
    *row = (Row){.name = scene.name};
    for (int i = 0; i < CONTROLS; i++) {
        Case *c = &row->cases[i];
        *c = scene.c;
        c->timeline = false;
        c->skip_blame = true;
        if (controls[i] == contest->own && buffer_bytes == 0)
            row->times_s[i] = scene.time_s;
        if (!case_set(arena, c, "platform.congestion_control",
                      congestion_control_names[controls[i]], err))
            return false;
        if (buffer_bytes > 0 && controls[i] != CONGESTION_NSCC &&
            !case_set(arena, c, "platform.switch_buffer",
                      arena_printf(arena, "%.0fB", buffer_bytes), err))
            return false;
    }
    return true;
}

static bool add_buffer_row(Contest *contest, Scene scene, double bytes, Error *err) {
    scene.name = arena_printf(contest->arena, "%s switch buffers",
                              quantity_text(contest->arena, QUANTITY_BYTES, bytes));
    return add_row(contest, scene, bytes, err);
}

static bool run_rows(Contest *contest, Error *err) {
    LIST(Case) cases = {0};
    LIST(double *) times = {0};
    for (Row *row = contest->rows.items; row < contest->rows.items + contest->rows.count; row++)
        for (int i = 0; i < CONTROLS; i++)
            if (row->times_s[i] == 0) {
                *LIST_PUSH(contest->arena, &cases) = row->cases[i];
                *LIST_PUSH(contest->arena, &times) = &row->times_s[i];
            }
    CaseResult *results = ARENA_ARRAY(contest->arena, CaseResult, cases.count);
    if (!runner_run(contest->runner, contest->arena, cases.items, cases.count, results, err))
        return false;
    for (size_t i = 0; i < times.count; i++)
        *times.items[i] = stressed_time_s(results[i].run);
    return true;
}

/* `except` is -1 for none. */
static int fastest_of(const Row *row, int except) {
    int fastest = except == 0;
    for (int i = 0; i < CONTROLS; i++)
        if (i != except && row->times_s[i] < row->times_s[fastest])
            fastest = i;
    return fastest;
}

static void describe_row(const Contest *contest, const Row *row, cJSON *entry) {
    cJSON_AddStringToObject(entry, "name", row->name);
    cJSON *times = cJSON_AddObjectToObject(entry, "time_s");
    cJSON *best = cJSON_AddArrayToObject(entry, "best");
    for (int i = 0; i < CONTROLS; i++) {
        if (isinf(row->times_s[i]))
            continue;
        cJSON_AddNumberToObject(times, congestion_control_names[controls[i]], row->times_s[i]);
        if (row->times_s[i] <= contest->limit * row->times_s[fastest_of(row, -1)])
            json_append_text(best, "%s", congestion_control_names[controls[i]]);
    }
}

static bool time_with_loss(const Contest *contest, Case c, double loss, double *seconds,
                           Error *err) {
    CaseResult result;
    if (!case_set_number(contest->arena, &c, "scenario.congestion.incast_loss", loss, err) ||
        !runner_run(contest->runner, contest->arena, &c, 1, &result, err))
        return false;
    *seconds = stressed_time_s(result.run);
    return true;
}

/* Suppose that only the fastest is worse than simulated: how much may it lose on crowded links
 * before it falls behind the next? The search starts from the loss that the scenario states. */
static bool describe_margin(const Contest *contest, double stated_loss, cJSON *json, Error *err) {
    const Row *row = contest->rows.items;
    int fastest = fastest_of(row, -1), next = fastest_of(row, fastest);
    double held = stated_loss, failed = INFINITY;
    for (int round = 0; round <= HALVINGS && held < worst_incast_loss; round++) {
        double loss = isinf(failed) ? worst_incast_loss : (held + failed) / 2, seconds;
        if (!time_with_loss(contest, row->cases[fastest], loss, &seconds, err))
            return false;
        if (seconds <= contest->limit * row->times_s[next])
            held = loss;
        else
            failed = loss;
    }
    cJSON *margin = cJSON_AddObjectToObject(json, "margin");
    cJSON_AddStringToObject(margin, "fastest", congestion_control_names[controls[fastest]]);
    cJSON_AddStringToObject(margin, "next", congestion_control_names[controls[next]]);
    cJSON_AddNumberToObject(margin, "holds_at_incast_loss", held);
    if (isfinite(failed))
        cJSON_AddNumberToObject(margin, "fails_at_incast_loss", failed);
    return true;
}

bool transports_compare(const Runner *runner, Arena *arena, const Scene *scenes, size_t count,
                        const CaseResult *baseline, double allowed_loss, cJSON *result,
                        Error *err) {
    Contest contest = {runner, arena, .limit = 1 + allowed_loss,
                       .own = baseline->prepared->platform->congestion_control};
    bool is_congested = baseline->run->network.congested_links > 0;
    double buffer_bytes = baseline->prepared->platform->switch_buffer_bytes;
    if (!add_row(&contest, scenes[0], 0, err))
        return false;
    if (is_congested && (!add_buffer_row(&contest, scenes[0], buffer_bytes / buffer_factor, err) ||
                         !add_buffer_row(&contest, scenes[0], buffer_bytes * buffer_factor, err)))
        return false;
    for (size_t i = 1; i < count; i++)
        if (!add_row(&contest, scenes[i], 0, err))
            return false;
    if (!run_rows(&contest, err))
        return false;
    cJSON *json = cJSON_AddObjectToObject(result, "transports");
    cJSON *rows = cJSON_AddArrayToObject(json, "cases");
    for (size_t i = 0; i < contest.rows.count; i++)
        describe_row(&contest, &contest.rows.items[i], json_append_object(rows));
    return !is_congested ||
           describe_margin(&contest, baseline->prepared->scenario->congestion.incast_loss, json,
                           err);
}
