#include "run/kinds/trace/account.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

enum { MAX_RANKS_LISTED = 256 };

/* What a rank is doing. When it does several things, the first of them is charged. */
typedef enum {
    DOING_KERNEL,
    DOING_TRANSFER,
    DOING_OTHER_GPU_WORK,
    DOING_PAGEABLE_COPY,
    DOING_PINNED_COPY,
    DOING_WAIT,
    DOING_LOADING,
    DOING_HOST_WORK,
    DOING_POSTED_WAIT,
    DOING_COUNT,
} Doing;

typedef struct {
    double at_s;
    unsigned char doing, cause;
    signed char change;
} Change;

typedef struct {
    Arena *arena;
    LIST(Change) changes;
    int doing[DOING_COUNT];
    int causes[DOING_COUNT][CAUSE_COUNT];
} Sweep;

static void add_interval(Sweep *sweep, double start_s, double end_s, Doing doing, Cause cause) {
    if (end_s <= start_s)
        return;
    *LIST_PUSH(sweep->arena, &sweep->changes) = (Change){start_s, doing, cause, +1};
    *LIST_PUSH(sweep->arena, &sweep->changes) = (Change){end_s, doing, cause, -1};
}

static void add_span(Sweep *sweep, const Span *span, const TaskOrigin *task) {
    static const Doing doings[] = {[NODE_HOST] = DOING_HOST_WORK,
                                   [NODE_KERNEL] = DOING_KERNEL,
                                   [NODE_MISSED_KERNELS] = DOING_OTHER_GPU_WORK,
                                   [NODE_DEVICE_COPY] = DOING_OTHER_GPU_WORK,
                                   [NODE_PINNED_COPY] = DOING_PINNED_COPY,
                                   [NODE_PAGEABLE_COPY] = DOING_PAGEABLE_COPY,
                                   [NODE_COLLECTIVE] = DOING_TRANSFER};
    const Node *node = task->node;
    double start_s = span->start_s + task->dispatch_s;
    if (node->meeting) {
        double waited_s = span->waited_s + task->recorded_wait_s;
        add_interval(sweep, start_s, fmin(start_s + waited_s, span->end_s),
                     node->posted ? DOING_POSTED_WAIT : DOING_WAIT,
                     node->meeting->kind == COLLECTIVE_SEND ? CAUSE_PIPELINE_BUBBLE
                                                            : CAUSE_STRAGGLER);
        start_s += waited_s;
    }
    Doing doing = task->cause == CAUSE_DATA_LOADER
                      ? DOING_LOADING
                      : doings[task->has_kernels ? NODE_KERNEL : node->label->kind];
    add_interval(sweep, start_s, span->end_s, doing, task->cause);
}

static void charge(const Sweep *sweep, double seconds, RankAccount *account) {
    const int *doing = sweep->doing;
    int first = 0, cause = 0;
    while (first < DOING_COUNT && doing[first] <= 0)
        first++;
    while (first < DOING_COUNT && sweep->causes[first][cause] <= 0 && cause < CAUSE_COUNT - 1)
        cause++;
    account->breakdown_s[first < DOING_COUNT ? cause : CAUSE_HOST] += seconds;
    bool communicates = doing[DOING_TRANSFER] > 0 || doing[DOING_WAIT] > 0;
    bool only_waits = doing[DOING_WAIT] > 0 && doing[DOING_TRANSFER] <= 0;
    account->kernel_s += first == DOING_KERNEL ? seconds : 0;
    account->comm_s += communicates ? seconds : 0;
    account->waited_s += only_waits || first == DOING_POSTED_WAIT ? seconds : 0;
    account->exposed_s += communicates && first != DOING_KERNEL ? seconds : 0;
    account->exposed_wait_s += only_waits && first != DOING_KERNEL ? seconds : 0;
    account->pinned_s += doing[DOING_PINNED_COPY] > 0 ? seconds : 0;
    account->pageable_s += doing[DOING_PAGEABLE_COPY] > 0 ? seconds : 0;
    account->loader_gap_s += first == DOING_LOADING ? seconds : 0;
    account->host_gap_s += first == DOING_HOST_WORK || first == DOING_COUNT ? seconds : 0;
}

static int compare_changes(const void *left, const void *right) {
    const Change *a = left, *b = right;
    return (a->at_s > b->at_s) - (a->at_s < b->at_s);
}

static const TaskOrigin *origin_of(const Replayed *replayed, const Span *span) {
    return &replayed->lowered->origins[replayed->layout->sources[span->rank]]
                .tasks.items[span->task];
}

/* Fills in the rest of an account that has its rank. */
static void sweep_rank(const Replayed *replayed, const int *first_spans, const int *next_spans,
                       double start_s, RankAccount *account) {
    Sweep sweep = {.arena = arena_new()};
    for (int i = first_spans[account->rank]; i > 0; i = next_spans[i - 1]) {
        const Span *span = &replayed->outcome->spans.items[i - 1];
        add_span(&sweep, span, origin_of(replayed, span));
        if (span->end_s - start_s > account->step_s) {
            account->step_s = span->end_s - start_s;
            account->last_span = i - 1;
        }
    }
    if (sweep.changes.count > 1)
        qsort(sweep.changes.items, sweep.changes.count, sizeof(Change), compare_changes);
    double now_s = start_s;
    for (size_t i = 0; i < sweep.changes.count; i++) {
        const Change *change = &sweep.changes.items[i];
        if (change->at_s > now_s)
            charge(&sweep, change->at_s - now_s, account);
        now_s = fmax(now_s, change->at_s);
        sweep.doing[change->doing] += change->change;
        sweep.causes[change->doing][change->cause] += change->change;
    }
    charge(&sweep, fmax(start_s + account->step_s - now_s, 0), account);
    arena_free(sweep.arena);
}

/* Of ranks that end together, the one that the others waited for. */
static bool is_slower(const RankAccount *a, const RankAccount *b) {
    if (fabs(a->step_s - b->step_s) > 1e-9 * b->step_s)
        return a->step_s > b->step_s;
    return a->waited_s < b->waited_s * (1 - 1e-9);
}

static void choose_ranks(Accounts *accounts) {
    assert(accounts->ranks.count > 0);
    const RankAccount *least = accounts->slowest = &accounts->ranks.items[0];
    double most_waited_s = 0;
    for (size_t i = 0; i < accounts->ranks.count; i++) {
        const RankAccount *account = &accounts->ranks.items[i];
        if (is_slower(account, accounts->slowest))
            accounts->slowest = account;
        if (account->waited_s < least->waited_s * (1 - 1e-9))
            least = account;
        most_waited_s = fmax(most_waited_s, account->waited_s);
    }
    accounts->awaited =
        most_waited_s - least->waited_s > 1e-6 * accounts->slowest->step_s ? least : NULL;
}

/* The rank's step if its collectives took no time and waited for nobody. Spans come after those
 * that they waited for. */
static double step_alone_s(Arena *arena, const Replayed *replayed, int rank) {
    const Program *program = replayed->lowered->job->programs[rank];
    double *ends_s = ARENA_ARRAY(arena, double, (size_t)program_task_count(program));
    double *stream_ends_s = ARENA_ARRAY(arena, double, MAX_STREAMS), step_s = 0;
    for (size_t i = 0; i < replayed->outcome->spans.count; i++) {
        const Span *span = &replayed->outcome->spans.items[i];
        const TaskOrigin *task = origin_of(replayed, span);
        if (span->rank != rank || !task->node)
            continue;
        double *end_s = &stream_ends_s[program_task(program, span->task)->stream];
        for (int cursor = 0, earlier;
             (earlier = program_next_dependency(program, span->task, &cursor)) != NO_TASK;)
            *end_s = fmax(*end_s, ends_s[earlier]);
        bool exchanges = task->node->meeting || task->cause == CAUSE_DATA_PARALLEL;
        *end_s += exchanges ? task->dispatch_s : span->end_s - span->start_s;
        ends_s[span->task] = *end_s;
        step_s = fmax(step_s, *end_s);
    }
    return step_s;
}

/* A GPU that communicates while the host is behind would otherwise have stood idle. */
static double behind_host_s(Arena *arena, const Replayed *replayed, const RankAccount *account) {
    double charged_s = 0;
    for (Cause cause = CAUSE_TENSOR_PARALLEL; cause < CAUSE_COUNT; cause++)
        charged_s += account->breakdown_s[cause];
    double costs_s = account->step_s - step_alone_s(arena, replayed, account->rank);
    double excess_s = fmin(charged_s, account->exposed_s) - fmax(costs_s, 0);
    return excess_s > 1e-6 * account->step_s ? excess_s : 0;
}

Accounts replay_accounts(Arena *arena, const Replayed *replayed) {
    size_t rank_count = (size_t)replayed->layout->rank_count;
    const Outcome *outcome = replayed->outcome;
    /* Each rank's spans as a chain, counted from 1. */
    int *first_spans = ARENA_ARRAY(arena, int, rank_count);
    int *next_spans = ARENA_ARRAY(arena, int, outcome->spans.count);
    double *starts_s = ARENA_ARRAY(arena, double, rank_count);
    for (size_t i = 0; i < outcome->spans.count; i++) {
        const Span *span = &outcome->spans.items[i];
        const Node *node = origin_of(replayed, span)->node;
        if (!node)
            starts_s[span->rank] = span->end_s;
        if (!node || node->elsewhere)
            continue;

        next_spans[i] = first_spans[span->rank];
        first_spans[span->rank] = (int)i + 1;
    }
    Accounts accounts = {0};
    for (size_t rank = 0; rank < rank_count; rank++) {
        int twin = outcome->span_ranks[rank];
        bool is_folded = twin != (int)rank;
        if (rank > 0 &&
            (first_spans[twin] == 0 || (is_folded && rank >= replayed->recording->ranks.count)))
            continue;
        RankAccount *account = LIST_PUSH(arena, &accounts.ranks);
        *account = (RankAccount){.rank = twin, .last_span = -1};
        sweep_rank(replayed, first_spans, next_spans, starts_s[twin], account);
        account->rank = (int)rank;
    }
    choose_ranks(&accounts);
    accounts.behind_host_s = behind_host_s(arena, replayed, accounts.slowest);
    return accounts;
}

/* Moves up to `seconds` to a cause from those from `first` to `last`, and returns what is left. */
static double move_time(double *breakdown_s, Cause to, Cause first, Cause last, double seconds) {
    double total_s = 0;
    for (Cause cause = first; cause <= last; cause++)
        total_s += breakdown_s[cause];
    double moved_s = fmin(seconds, total_s);
    for (Cause cause = first; cause <= last && moved_s > 0; cause++)
        breakdown_s[cause] *= 1 - moved_s / total_s;
    breakdown_s[to] += fmax(moved_s, 0);
    return seconds - moved_s;
}

Outcome replay_outcome(const Replayed *replayed, const Accounts *accounts) {
    const double *blamed_s = replayed->outcome->breakdown_s;
    Outcome outcome = {.time_s = accounts->slowest->step_s};
    double *breakdown_s = outcome.breakdown_s;
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        breakdown_s[cause] = accounts->slowest->breakdown_s[cause];
    move_time(breakdown_s, CAUSE_HOST, CAUSE_TENSOR_PARALLEL, CAUSE_STRAGGLER,
              accounts->behind_host_s);
    double left_s = move_time(breakdown_s, CAUSE_CONTENTION, CAUSE_TENSOR_PARALLEL,
                              CAUSE_PIPELINE_BUBBLE, blamed_s[CAUSE_CONTENTION]);
    move_time(breakdown_s, CAUSE_CONTENTION, CAUSE_STRAGGLER, CAUSE_STRAGGLER, left_s);
    left_s = move_time(breakdown_s, CAUSE_GARBAGE_COLLECTION, CAUSE_STRAGGLER, CAUSE_STRAGGLER,
                       blamed_s[CAUSE_GARBAGE_COLLECTION]);
    move_time(breakdown_s, CAUSE_GARBAGE_COLLECTION, CAUSE_COMPUTE, CAUSE_HOST, left_s);
    move_time(breakdown_s, CAUSE_STRAGGLER, CAUSE_COMPUTE, CAUSE_OPTIMIZER,
              blamed_s[CAUSE_STRAGGLER] - breakdown_s[CAUSE_STRAGGLER]);
    return outcome;
}

static void describe_rank(const Replayed *replayed, const RankAccount *account, cJSON *item) {
    int source = replayed->layout->sources[account->rank];
    double recorded_s = replayed->step->graphs[source].recorded_s;
    JSON_ADD_NUMBERS(item, {"rank", account->rank},
                     {"recorded_rank", replayed->recording->ranks.items[source].rank},
                     {"step_time_s", account->step_s});
    cJSON_AddItemToObject(item, "recorded_step_time_s",
                          recorded_s > 0 ? cJSON_CreateNumber(recorded_s) : cJSON_CreateNull());
    JSON_ADD_NUMBERS(item, {"compute_s", account->kernel_s},
                     {"exposed_communication_s", account->exposed_s},
                     {"waited_s", account->waited_s});
}

void replay_describe_ranks(const Replayed *replayed, const Accounts *accounts, cJSON *result) {
    const RankAccount *slowest = accounts->slowest;
    cJSON_AddNumberToObject(result, "slowest_rank", slowest->rank);
    cJSON_AddItemToObject(result, "awaited_rank",
                          accounts->awaited ? cJSON_CreateNumber(accounts->awaited->rank)
                                            : cJSON_CreateNull());
    cJSON_AddNumberToObject(result, "compute_s", slowest->kernel_s);
    JSON_ADD_NUMBERS(
        cJSON_AddObjectToObject(result, "communication"), {"exposed_s", slowest->exposed_s},
        {"exposed_waiting_s", slowest->exposed_wait_s}, {"behind_host_s", accounts->behind_host_s},
        {"overlapped_s", fmax(slowest->comm_s - slowest->exposed_s, 0)});
    JSON_ADD_NUMBERS(cJSON_AddObjectToObject(result, "gaps"), {"host_s", slowest->host_gap_s},
                     {"data_loader_s", slowest->loader_gap_s});
    JSON_ADD_NUMBERS(cJSON_AddObjectToObject(result, "copies"), {"pageable_s", slowest->pageable_s},
                     {"pinned_s", slowest->pinned_s});
    cJSON *ranks = cJSON_AddArrayToObject(result, "ranks");
    for (size_t i = 0; i < accounts->ranks.count; i++) {
        const RankAccount *account = &accounts->ranks.items[i];
        if (i < MAX_RANKS_LISTED || account == slowest || account == accounts->awaited)
            describe_rank(replayed, account, json_append_object(ranks));
    }
}
