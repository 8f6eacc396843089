#include "run/runner.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/child.h"
#include "base/files/text.h"
#include "base/files/use.h"
#include "base/random.h"
#include "platforms/xml/foreign_network.h"
#include "run/worker.h"

enum { PROGRESS_EVERY_MS = 100, MOST_LOADERS = 256 };

/* Shared with the loaders, which claim the cases of their fabric one at a time. */
typedef struct {
    atomic_size_t claimed;
    atomic_size_t finished;
    atomic_int loaders;
    atomic_bool loaded;
} Counters;

typedef struct Batch Batch;

/* The cases that share a fabric. */
typedef struct {
    const Batch *batch;
    LIST(size_t) cases;
    Counters *counters;
} Queue;

struct Batch {
    const Runner *runner;
    Arena *arena;
    PreparedCase *prepared;
    uint64_t *digests;
    CaseResult *results;
    size_t count;
    Places open;          /* the cases that had no result when this turn began */
    LIST(Queue *) queues; /* of this turn. Only a shard takes a batch in several */
};

/* An entry is a status digit, then the result or the error as JSON, on one line. */
static const char *failure_entry(Arena *arena, const Error *err, bool was_too_costly) {
    const char *parts[] = {err->message, err->file, err->key};
    cJSON *json = json_adopt(arena, cJSON_CreateStringArray(parts, COUNT_OF(parts)));
    cJSON_AddItemToArray(json, cJSON_CreateBool(was_too_costly));
    return arena_printf(arena, "%d%s", (int)err->status, json_print(arena, json, false));
}

static bool read_entry(Arena *arena, const char *entry, CaseResult *out, Error *err) {
    cJSON *json = cJSON_Parse(entry + 1);
    if (!json)
        return FAILED(err, "a case's result cannot be read back");
    json_adopt(arena, json);
    *out = (CaseResult){.status = (Status)(entry[0] - '0'), .message = ""};
    if (out->status == STATUS_OK)
        out->run = run_result_read(arena, json);
    else
        *out = (CaseResult){.status = out->status,
                            .message = json_text(json, "0"),
                            .file = json_text(json, "1"),
                            .key = json_text(json, "2"),
                            .was_too_costly = cJSON_IsTrue(json_at(json, "3"))};
    return true;
}

bool case_failure(const CaseResult *result, Error *err) {
    err->status = result->status;
    snprintf(err->message, sizeof err->message, "%s", result->message);
    snprintf(err->file, sizeof err->file, "%s", result->file ? result->file : "");
    snprintf(err->key, sizeof err->key, "%s", result->key ? result->key : "");
    return false;
}

double case_work_done(const Case *c, const CaseResult *result) {
    if (result->run)
        return json_number(result->run->json, "work");
    return result->was_too_costly ? c->most_work : 0;
}

/* A case leaves nothing behind but free memory, so it does not matter which ran here before it. */
static bool run_claimed(const Queue *queue, size_t index, const Fabric *fabric, Text *reply,
                        Error *err) {
    const Batch *batch = queue->batch;
    Arena *arena = arena_new();
    cJSON *result;
    bool was_too_costly;
    bool worked = case_work(arena, &batch->prepared[index], fabric, &result, &was_too_costly, err);
    bool go_on = worked || err->status != STATUS_FAILED;
    if (go_on) {
        const char *entry = worked ? arena_printf(arena, "0%s", json_print(arena, result, false))
                                   : failure_entry(arena, err, was_too_costly);
        text_printf(reply, "%zu %s\n", index, entry);
        go_on = !batch->runner->journal ||
                journal_record(batch->runner->journal, batch->digests[index], entry, err);
    }
    arena_free(arena);
    return go_on;
}

static const PreparedCase *first_case(const Queue *queue) {
    return &queue->batch->prepared[queue->cases.items[0]];
}

/* SimGrid loads one file in a process, and may abort on it, so such a fabric has its own loaders.
 */
static bool is_from_file(const Queue *queue) {
    const Platform *platform = first_case(queue)->platform;
    return platform && platform->network_import;
}

/* Joins the queue with the most work for each loader, so that large fabrics start first. */
static Queue *join_neediest_queue(const Batch *batch, bool is_new_loader) {
    Queue *neediest = NULL;
    double most = 0;
    for (size_t i = 0; i < batch->queues.count; i++) {
        Queue *queue = batch->queues.items[i];
        int loaders = queue->counters->loaders;
        double waiting = (double)queue->cases.count - (double)queue->counters->claimed;
        double need = waiting * first_case(queue)->c.gpus / (loaders + 1);
        if (waiting > loaders && need > most && (is_new_loader || !is_from_file(queue))) {
            most = need;
            neediest = queue;
        }
    }
    if (neediest)
        neediest->counters->loaders++;
    return neediest;
}

/* A fabric that is refused fails all its cases, but not the batch. */
static bool empty_queue(const Queue *queue, Text *reply, Error *err) {
    Arena *arena = arena_new();
    Counters *counters = queue->counters;
    const Fabric *fabric;
    bool is_loaded = case_load_fabric(arena, first_case(queue), &fabric, err);
    bool go_on = is_loaded || err->status != STATUS_FAILED;
    if (is_loaded)
        counters->loaded = true;
    for (size_t next; go_on && (next = counters->claimed++) < queue->cases.count;) {
        size_t index = queue->cases.items[next];
        if (is_loaded)
            go_on = run_claimed(queue, index, fabric, reply, err);
        else
            text_printf(reply, "%zu %s\n", index, failure_entry(arena, err, false));
        counters->finished += go_on;
    }
    counters->loaders--;
    arena_free(arena);
    return go_on;
}

/* It goes on to other fabrics, since a fork costs more than a small case. */
static bool be_loader(void *context, Text *reply, Error *err) {
    arenas_keep_freed_memory();
    for (const Queue *queue = context; queue;
         queue = is_from_file(queue) ? NULL : join_neediest_queue(queue->batch, false))
        if (!empty_queue(queue, reply, err))
            return false;
    return true;
}

static void fail_case(Batch *batch, size_t index, const Error *err) {
    batch->results[index] = (CaseResult){.status = err->status,
                                         .message = arena_printf(batch->arena, "%s", err->message),
                                         .file = arena_printf(batch->arena, "%s", err->file),
                                         .key = arena_printf(batch->arena, "%s", err->key)};
}

/* A loader that dies of a file has refused it. */
static bool fail_queue(Batch *batch, Queue *queue, Error *err) {
    if (queue->counters->loaded || !is_from_file(queue))
        return false;
    foreign_network_refused(batch->arena, first_case(queue)->platform->name, err->message, err);
    queue->counters->claimed = queue->counters->finished = queue->cases.count;
    for (size_t i = 0; i < queue->cases.count; i++)
        fail_case(batch, queue->cases.items[i], err);
    return true;
}

static bool collect(Batch *batch, Queue *queue, Child *loader, Error *err) {
    Arena *scratch = arena_new();
    const char *reply;
    bool collected = child_finish(scratch, loader, &reply, err);
    char *rest = collected ? (char *)reply : NULL;
    for (char *line; rest && collected && (line = next_line(&rest)) && *line;) {
        char *entry;
        size_t index = strtoull(line, &entry, 10);
        collected = read_entry(batch->arena, entry + 1, &batch->results[index], err);
    }
    arena_free(scratch);
    return collected || fail_queue(batch, queue, err);
}

static size_t loader_limit(const Runner *runner) {
    cpu_set_t cores;
    int jobs = runner->jobs > 0                                  ? runner->jobs
               : sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores)
                                                                 : 1;
    return jobs < MOST_LOADERS ? (size_t)jobs : MOST_LOADERS;
}

static void report_progress(const Batch *batch) {
    const Runner *runner = batch->runner;
    size_t total = runner->cases_asked ? *runner->cases_asked : batch->count;
    size_t done = total - batch->open.count;
    for (size_t i = 0; i < batch->queues.count; i++)
        done += batch->queues.items[i]->counters->finished;
    if (runner->on_progress)
        runner->on_progress(runner->progress_context, done, total);
}

typedef struct {
    Child children[MOST_LOADERS];
    Queue *queues[MOST_LOADERS]; /* that each began with */
    size_t count;
    int signal_fd; /* readable once the user has asked to stop */
} Loaders;

static bool collect_finished(Batch *batch, Loaders *loaders, Error *err) {
    struct pollfd ends[MOST_LOADERS + 1];
    for (size_t i = 0; i < loaders->count; i++)
        ends[i] = (struct pollfd){.fd = loaders->children[i].done_fd, .events = POLLIN};
    ends[loaders->count] = (struct pollfd){.fd = loaders->signal_fd, .events = POLLIN};
    if (poll(ends, loaders->count + 1, PROGRESS_EVERY_MS) < 0 && errno != EINTR)
        return FAILED(err, "cannot wait for the workers: %s", strerror(errno));
    if (ends[loaders->count].revents)
        return FAILED(err, "interrupted");
    for (size_t i = loaders->count; i-- > 0;) {
        if (!ends[i].revents)
            continue;
        bool collected = collect(batch, loaders->queues[i], &loaders->children[i], err);
        loaders->count--;
        loaders->children[i] = loaders->children[loaders->count];
        loaders->queues[i] = loaders->queues[loaders->count];
        if (!collected)
            return false;
    }
    report_progress(batch);
    return true;
}

static void abandon_loaders(const Journal *journal, Loaders *loaders) {
    if (journal)
        journal_lock(journal);
    for (size_t i = 0; i < loaders->count; i++)
        child_abandon(&loaders->children[i]);
    if (journal)
        journal_unlock(journal);
}

/* A signal stays pending, and ends the process once the loaders are gone. */
static bool run_queues(Batch *batch, Error *err) {
    sigset_t before, held = signals_hold(&before);
    Loaders loaders = {.signal_fd = signalfd(-1, &held, SFD_CLOEXEC)};
    size_t limit = loader_limit(batch->runner);
    bool healthy = true;
    while (healthy) {
        Queue *queue = loaders.count < limit ? join_neediest_queue(batch, true) : NULL;
        if (!queue && loaders.count == 0)
            break;
        if (!queue) {
            healthy = collect_finished(batch, &loaders, err);
        } else if ((healthy =
                        child_start(be_loader, queue, &loaders.children[loaders.count], err))) {
            loaders.queues[loaders.count++] = queue;
        }
    }
    if (loaders.count > 0)
        abandon_loaders(batch->runner->journal, &loaders);
    close(loaders.signal_fd);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return healthy;
}

/* Cases with one platform point to one Platform. */
static bool enqueue(Batch *batch, Map *queues, size_t index, Error *err) {
    int fabric_gpus;
    if (!case_fabric_gpus(batch->arena, &batch->prepared[index], &fabric_gpus, err))
        return false;
    uint64_t key = random_mix((uintptr_t)batch->prepared[index].platform, (uint64_t)fabric_gpus);
    Queue *queue = map_get(queues, key);
    if (!queue) {
        queue = ARENA_NEW(batch->arena, Queue);
        queue->batch = batch;
        map_put(queues, batch->arena, key, queue);
        *LIST_PUSH(batch->arena, &batch->queues) = queue;
    }
    *LIST_PUSH(batch->arena, &queue->cases) = index;
    return true;
}

/* A journal knows a case by its JSON, by the whole of every file that it reads, and by the program.
 */
static bool prepare_cases(Batch *batch, const Case *cases, Error *err) {
    Memo own = {.arena = batch->arena};
    for (size_t i = 0; i < batch->count; i++) {
        size_t since = inputs_opened();
        batch->results[i] = (CaseResult){0};
        *LIST_PUSH(batch->arena, &batch->open) = i;
        if (!case_prepare(batch->runner->memo ? batch->runner->memo : &own, &cases[i],
                          &batch->prepared[i], err))
            fail_case(batch, i, err);
        if (batch->runner->journal)
            batch->digests[i] = random_mix_text(
                random_mix(case_digest(&cases[i]), inputs_digest(since)), prerun_revision);
    }
    return outputs_are_clear(err) &&
           shard_begin_batch(batch->runner->shard, batch->digests, batch->count, err);
}

/* Leaves open only the cases that have no result, here or in the journal. */
static bool close_finished(Batch *batch, Error *err) {
    const Journal *journal = batch->runner->journal;
    size_t kept = 0;
    for (size_t i = 0; i < batch->open.count; i++) {
        size_t index = batch->open.items[i];
        CaseResult *result = &batch->results[index];
        if (result->run || result->status != STATUS_OK)
            continue;
        const char *entry = journal ? journal_find(journal, batch->digests[index]) : NULL;
        if (!entry)
            batch->open.items[kept++] = index;
        else if (!read_entry(batch->arena, entry, result, err))
            return false;
    }
    batch->open.count = kept;
    report_progress(batch);
    return true;
}

static bool run_cases(Batch *batch, Places places, Error *err) {
    Map queues = {0};
    for (size_t i = 0; i < places.count; i++)
        if (!enqueue(batch, &queues, places.items[i], err))
            fail_case(batch, places.items[i], err);
    if (batch->queues.count == 0)
        return true;
    size_t bytes = batch->queues.count * sizeof(Counters);
    Counters *counters =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (counters == MAP_FAILED)
        return FAILED(err, "cannot share memory with the workers: %s", strerror(errno));
    for (size_t i = 0; i < batch->queues.count; i++)
        batch->queues.items[i]->counters = &counters[i];
    bool ran = run_queues(batch, err);
    munmap(counters, bytes);
    batch->queues.count = 0;
    return ran;
}

static bool run_turns(Batch *batch, Error *err) {
    Shard *shard = batch->runner->shard;
    Places turn = {.items = ARENA_ARRAY(batch->arena, size_t, batch->count)};
    while (close_finished(batch, err)) {
        if (batch->open.count == 0)
            return true;
        turn.count = batch->open.count;
        memcpy(turn.items, batch->open.items, turn.count * sizeof *turn.items);
        if (!shard_begin_turn(shard, loader_limit(batch->runner), &turn, err) ||
            !run_cases(batch, turn, err) || !shard_end_turn(shard, turn, err))
            break;
    }
    return false;
}

bool runner_run(const Runner *runner, Arena *arena, const Case *cases, size_t count,
                CaseResult *results, Error *err) {
    Batch batch = {.runner = runner,
                   .arena = arena,
                   .results = results,
                   .count = count,
                   .prepared = ARENA_ARRAY(arena, PreparedCase, count),
                   .digests = ARENA_ARRAY(arena, uint64_t, count)};
    if (runner->cases_asked)
        *runner->cases_asked += count;
    if (!prepare_cases(&batch, cases, err) || !run_turns(&batch, err))
        return false;
    for (size_t i = 0; i < count; i++)
        results[i].prepared = results[i].status == STATUS_OK ? &batch.prepared[i] : NULL;
    return true;
}

bool runner_run_case(const Runner *runner, Arena *arena, const Case *c, CaseResult *out,
                     Error *err) {
    return runner_run(runner, arena, c, 1, out, err) && (out->run || case_failure(out, err));
}
