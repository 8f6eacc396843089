/* Runs each stream task after task, and within a task segment after segment. */
#include <assert.h>
#include <math.h>

#include "sim/engine/state.h"
#include "sim/graph/program.h"

/* The driver lets the host run about this many launches ahead of the GPU. */
enum { LAUNCH_QUEUE_DEPTH = 1024 };

static double now_s(const Stream *stream) {
    return stream->unit->engine->events->now_s;
}

static const Segment *present_segment(const Stream *stream) {
    return &stream->run.priced->segments.items[stream->segment];
}

/* NULL where the collective has no peer. */
static Bond *bond_of(const Unit *unit, const Collective *collective) {
    int bond = unit->folded.bonds[collective->slot];
    return bond == NO_BOND ? NULL : &unit->crew->bonds[bond];
}

/* A unit waits as long as its rank whose group spans the most nodes, which is looked for once. */
static double queued_s(const Unit *unit, const Collective *collective) {
    if (collective->issued == 0)
        return 0;
    const int **rank = &unit->most_queued[collective->slot];
    if (!*rank && collective->bytes > 0)
        *rank = queueing_most_queued(unit->crew->queueing, unit->folded.members, collective);
    return *rank ? queueing_wait_s(unit->crew->queueing, **rank, collective) : 0;
}

/* What the end of a task and the start of the next will read. */
static void prefetch_unit(const Stream *stream) {
    const Unit *unit = stream->unit;
    prefetch(stream, sizeof *stream);
    prefetch(unit, sizeof *unit);
    tally_prefetch(stream->run.account);
    prefetch(unit->folded.bonds, 2 * CACHE_LINE_BYTES);
    prefetch(unit->awaited_tasks, sizeof(int));
    if (stream->state != STREAM_FUSED)
        return;
    prefetch(unit->folded.members.ranks, sizeof(int));
    prefetch(unit->rounds, sizeof unit->rounds->keys);
    prefetch(unit->fused, sizeof *unit->fused);
    prefetch(unit->fused->collectives.items, sizeof(Repeat));
}

static void make_ready(Stream *stream) {
    Engine *engine = stream->unit->engine;
    *LIST_PUSH(engine->arena, &engine->ready) = stream;
}

static void wait_for(Stream *stream, StreamState state, double seconds) {
    stream->state = state;
    stream->since_s = now_s(stream);
    events_schedule(stream->unit->engine->events, &stream->event, stream->since_s + seconds);
}

static void next_segment(Stream *stream) {
    if (present_segment(stream)->kind != OP_COLLECTIVE)
        stream->hidden_s = 0;
    if (++stream->segment == (int)stream->run.priced->segments.count) {
        stream->segment = 0;
        stream->round++;
    }
}

/* Kernels: they are slower while the collectives of other streams move data. */

static double present_stretch(const Unit *unit) {
    return unit->overlapping > 0 ? unit->crew->overlap_stretch : 1;
}

static void compute_for(Stream *stream, double seconds) {
    stream->left_s = seconds;
    stream->stretch = present_stretch(stream->unit);
    wait_for(stream, STREAM_COMPUTING, seconds * stream->stretch);
}

/* What overlapping traffic added is charged to that traffic. */
static void book_computing(Stream *stream) {
    double elapsed_s = now_s(stream) - stream->since_s;
    double done_s = fmin(stream->left_s, elapsed_s / stream->stretch);
    stream->left_s -= done_s;
    tally_time(&stream->run, present_segment(stream)->cause, done_s);
    if (stream->stretch > 1)
        stream->run.trail.other_s[stream->unit->overlap_cause] += elapsed_s - done_s;
}

static bool is_disturbed(const Unit *unit) {
    return unit->overlapping > 0 || unit->port_users > 0;
}

static void interrupt_fused(Stream *stream) {
    if (stream->state == STREAM_FUSED)
        events_schedule(stream->unit->engine->events, &stream->event, now_s(stream));
}

/* A collective has begun or ended that may slow the unit's kernels. */
static void retime(Unit *unit) {
    for (Stream *stream = unit->streams; stream < unit->streams + unit->stream_count; stream++)
        if (stream->state == STREAM_COMPUTING && stream->stretch != present_stretch(unit)) {
            book_computing(stream);
            compute_for(stream, stream->left_s);
        } else if (is_disturbed(unit)) {
            interrupt_fused(stream);
        }
}

void unit_use_port(Unit *unit, int change) {
    unit->port_users += change;
    if (change > 0 && unit->port_users == 1 && unit->stream_count > 0)
        interrupt_fused(&unit->streams[MAIN_STREAM]);
}

static void overlap(const Stream *stream, int change) {
    Unit *unit = stream->unit;
    if (stream->index == MAIN_STREAM || unit->crew->overlap_stretch <= 1 ||
        present_segment(stream)->collective->kind == COLLECTIVE_SEND)
        return;
    unit->overlapping += change;
    if (change > 0)
        unit->overlap_cause = present_segment(stream)->cause;
    /* Put off, since the next collective often follows in the same instant. */
    if (!unit->needs_retiming)
        *LIST_PUSH(unit->engine->arena, &unit->engine->units_to_retime) = unit;
    unit->needs_retiming = true;
}

static double overlapped_s(const Stream *stream, const Segment *segment, double moved_s) {
    return segment_hidden_s(stream->run.priced, segment, moved_s, stream->run.factor,
                            stream->unit->crew->overlap_stretch);
}

/* Collectives: one starts when the last of its units has reached it, and ends for all at once. */

void on_collective_end(Event *event) {
    Bond *bond = OWNER_OF(event, Bond, end);
    Stream *last = bond->waiters;
    double moved_s = now_s(last) - bond->started_s;
    Trail trail = last->run.trail;
    for (const Stream *stream = last; stream; stream = stream->next_waiter)
        prefetch_unit(stream);
    bond->waiters = NULL;
    bond->arrived = 0;
    for (Stream *stream = last; stream; stream = stream->next_waiter) {
        stream->run.waited_s += bond->started_s - stream->since_s;
        stream->run.trail = trail;
        overlap(stream, -1);
        stream->hidden_s = overlapped_s(stream, present_segment(stream), moved_s);
        tally_collective(&stream->run, present_segment(stream), moved_s, stream->hidden_s);
        next_segment(stream);
        stream->state = STREAM_RUNNABLE;
        make_ready(stream);
    }
}

static bool check_agreement(const Stream *first, const Stream *second) {
    const Stream *streams[] = {first, second};
    const Collective *both[] = {present_segment(first)->collective,
                                present_segment(second)->collective};
    if (both[0]->kind == both[1]->kind && both[0]->bytes == both[1]->bytes)
        return true;
    Error err;
    error_write(&err, STATUS_BAD_INPUT, first->unit->crew->parts.placed->job->name, NULL,
                "two ranks disagree on a collective: ");
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        error_append(&err, "%srank %d has a %s of %.0f bytes in \"%s\"", i ? ", but " : "",
                     streams[i]->unit->folded.members.ranks[0], collective_names[both[i]->kind],
                     both[i]->bytes, streams[i]->run.task->block->name);
    error_append(&err, ". The ranks of a group must issue the same collectives in the same order");
    events_fail(first->unit->engine->events, &err);
    return false;
}

/* The collective began `elapsed_s` ago if it was fused. */
static void meet(Stream *stream, Bond *bond, double elapsed_s) {
    const Segment *segment = present_segment(stream);
    double recorded_s = segment->collective->recorded_s;
    stream->state = STREAM_MEETING;
    stream->since_s = now_s(stream) - elapsed_s;
    channel_prefetch(bond->channel);
    if (bond->waiters && !check_agreement(bond->waiters, stream))
        return;
    stream->next_waiter = bond->waiters;
    bond->waiters = stream;
    if (++bond->arrived < bond->unit_count)
        return;
    bond->started_s = stream->since_s;
    for (const Stream *waiter = stream; waiter; waiter = waiter->next_waiter)
        overlap(waiter, +1);
    if (recorded_s > 0 || !bond->channel)
        events_schedule(stream->unit->engine->events, &bond->end,
                        now_s(stream) + fmax(0, recorded_s - elapsed_s));
    else
        channel_start(bond->channel, segment->collective, segment->cause, elapsed_s, &bond->end);
}

/* Fusion: while nothing else uses a unit's ports or slows its kernels, the collectives among its
 * own ranks take a known time, and all the rounds of a task are one event. */

/* Below 0 for a collective that others can observe. */
static double private_time_s(const Unit *unit, const Collective *collective) {
    const Bond *bond = bond_of(unit, collective);
    if (bond && (bond->unit_count > 1 || queued_s(unit, collective) > 0))
        return -1;
    if (!bond || !bond->channel || collective->recorded_s > 0)
        return collective->recorded_s;
    return channel_private_time_s(bond->channel, collective);
}

/* NULL unless it is a collective that puts traffic on links. */
static Channel *channel_of(const Unit *unit, const Collective *collective) {
    const Bond *bond = collective && collective->recorded_s == 0 ? bond_of(unit, collective) : NULL;
    return bond ? bond->channel : NULL;
}

static Round *round_of(const Stream *stream) {
    Unit *unit = stream->unit;
    if (!unit->rounds)
        unit->rounds = ARENA_NEW(unit->engine->arena, Rounds);
    Round *round = rounds_find(unit->rounds, stream->run.task->block);
    if (round)
        return round;
    round = rounds_begin(unit->rounds, stream->run.task->block);
    const PricedBlock *priced = stream->run.priced;
    for (size_t i = 0; round->is_private && i < priced->segments.count; i++) {
        const Collective *collective = priced->segments.items[i].collective;
        round_add(round, unit->engine->arena, priced,
                  collective ? private_time_s(unit, collective) : 0, channel_of(unit, collective));
    }
    return round;
}

static bool fuse(Stream *stream) {
    Unit *unit = stream->unit;
    const PricedBlock *priced = stream->run.priced;
    if (stream->segment > 0 || priced->segments.count == 1 || stream->index != MAIN_STREAM ||
        is_disturbed(unit) || unit->engine->setup->detail_rank)
        return false;
    Round *round = round_of(stream);
    if (!round->is_private)
        return false;
    round_time(round, priced, stream->run.factor, unit->crew->overlap_stretch);
    unit->fused = round;
    wait_for(stream, STREAM_FUSED, round->seconds * (stream->run.task->repeat - stream->round));
    return true;
}

static void count_on_links(const Stream *stream, Channel *channel, const Segment *segment,
                           double times) {
    if (channel)
        traffic_count_private(stream->unit->engine->traffic, channel, segment->collective,
                              segment->cause, times, stream->since_s);
}

static void book_rounds(Stream *stream, int rounds) {
    const Round *round = stream->unit->fused;
    stream->round += rounds;
    tally_rounds(&stream->run, round, rounds);
    for (size_t i = 0; stream->unit->engine->setup->watch_links && i < round->collectives.count;
         i++) {
        Repeat repeat = round->collectives.items[i];
        count_on_links(stream, repeat.channel, &stream->run.priced->segments.items[repeat.segment],
                       (double)rounds * repeat.count);
    }
}

/* Books a fused run up to now. When that is before its end, the stream is left at the segment it
 * had reached, and *into_segment_s says how far; otherwise false. */
static bool unfuse(Stream *stream, double *into_segment_s) {
    const Round *round = stream->unit->fused;
    double elapsed_s = now_s(stream) - stream->since_s;
    int rounds = stream->run.task->repeat - stream->round;
    bool whole = now_s(stream) >= stream->since_s + round->seconds * rounds;
    if (!whole)
        rounds = (int)fmin(rounds - 1, elapsed_s / round->seconds);
    if (rounds > 0)
        book_rounds(stream, rounds);
    if (whole)
        return false;
    *into_segment_s = fmax(0, elapsed_s - round->seconds * rounds);
    stream->hidden_s = 0;
    for (const TimedSegment *timed = round->segments.items;
         timed + 1 < round->segments.items + round->segments.count &&
         timed->seconds <= *into_segment_s;
         timed++, stream->segment++) {
        const Segment *segment = present_segment(stream);
        if (segment->collective)
            tally_collective(&stream->run, segment, timed->seconds, timed->hidden_s);
        else
            tally_time(&stream->run, segment->cause, timed->seconds);
        count_on_links(stream, channel_of(stream->unit, segment->collective), segment, 1);
        *into_segment_s -= timed->seconds;
        stream->hidden_s = timed->hidden_s;
    }
    return true;
}

/* Tasks. */

/* False when it takes no time. */
static bool begin_collective(Stream *stream, const Collective *collective, double elapsed_s) {
    Bond *bond = bond_of(stream->unit, collective);
    double wait_s = bond ? queued_s(stream->unit, collective) : collective->recorded_s;
    stream->hidden_s = 0;
    if (wait_s > 0)
        wait_for(stream, bond ? STREAM_QUEUED : STREAM_DELAYED, wait_s);
    else if (bond)
        meet(stream, bond, elapsed_s);
    return bond || wait_s > 0;
}

/* Begins the present segment, `elapsed_s` into it. False when it takes no time. */
static bool begin_segment(Stream *stream, double elapsed_s) {
    const Segment *segment = present_segment(stream);
    if (segment->kind == OP_COLLECTIVE)
        return begin_collective(stream, segment->collective, elapsed_s);
    /* A block of one segment runs all its rounds as one. */
    int rounds = stream->run.priced->segments.count == 1 ? stream->run.task->repeat : 1;
    stream->round += rounds - 1;
    double seconds = segment->seconds * rounds;
    tally_time(&stream->run, segment->cause, elapsed_s);
    if (segment->kind == OP_DELAY)
        wait_for(stream, STREAM_DELAYED, fmax(0, seconds - elapsed_s));
    else
        compute_for(stream, fmax(0, seconds * stream->run.factor - elapsed_s -
                                        (segment->overlapped ? stream->hidden_s : 0)));
    return true;
}

static int first_unmet_dependency(const Unit *unit, int task) {
    const Program *program = unit->program;
    for (int next = program->tasks.items[task].last_dependency; next != 0;) {
        const Dependency *dependency = &program->dependencies.items[next - 1];
        const ProgramTask *earlier = &program->tasks.items[dependency->earlier];
        if (unit->streams[earlier->task.stream].tasks_done <= earlier->position)
            return dependency->earlier;
        next = dependency->previous;
    }
    return NO_TASK;
}

/* The stream's first that has not ended; NO_TASK when all have. */
static int next_task(const Stream *stream) {
    const TaskNumbers *numbers = &stream->unit->program->streams.items[stream->index];
    return stream->tasks_done < (int)numbers->count ? numbers->items[stream->tasks_done] : NO_TASK;
}

static double launch_task(Unit *unit, const Task *task, double start_s) {
    double launch_s = unit->crew->launch_s;
    double ahead_s = task->after_sync ? 0 : LAUNCH_QUEUE_DEPTH * launch_s;
    unit->host_s =
        fmax(unit->host_s, start_s - ahead_s) + task->block->launches * task->repeat * launch_s;
    return unit->host_s;
}

/* False when there is no task that can start. */
static bool begin_task(Stream *stream) {
    Unit *unit = stream->unit;
    int number = next_task(stream);
    if (number == NO_TASK)
        return false;
    unit->awaited_tasks[stream->index] = first_unmet_dependency(unit, number);
    if (unit->awaited_tasks[stream->index] != NO_TASK)
        return false;
    TaskRun *run = &stream->run;
    run->number = number;
    run->task = &unit->program->tasks.items[number].task;
    run->priced = block_price(unit->crew->parts.prices, run->task->block, unit->folded.device);
    run->factor = run->priced->kernel_s == 0 ? 1 : unit_speed_factor(&unit->speed, run->task);
    run->started_s = now_s(stream);
    run->waited_s = stream->hidden_s = 0;
    stream->state = STREAM_RUNNABLE;
    stream->round = run->priced->segments.count > 0 ? 0 : run->task->repeat;
    stream->segment = 0;
    double pause_s = unit_pause_before_s(&unit->speed, number);
    stream->launched_s =
        stream->index == MAIN_STREAM ? launch_task(unit, run->task, run->started_s + pause_s) : 0;
    if (pause_s > 0)
        wait_for(stream, STREAM_ON_HOST, pause_s);
    return true;
}

static void end_program(Unit *unit, const Trail *trail) {
    tally_program(unit->crew->parts.tally, trail);
    *LIST_PUSH(unit->engine->arena, &unit->engine->units_done) = unit;
}

static void end_task(Stream *stream) {
    Unit *unit = stream->unit;
    tally_task(&stream->run, now_s(stream));
    stream->state = STREAM_IDLE;
    stream->tasks_done++;
    for (int i = 0; i < unit->stream_count; i++)
        if (unit->awaited_tasks[i] == stream->run.number) {
            Stream *other = &unit->streams[i];
            prefetch(other, sizeof *other);
            unit->awaited_tasks[i] = NO_TASK;
            other->run.trail = stream->run.trail;
            make_ready(other);
        }
    if (--unit->tasks_left == 0)
        end_program(unit, &stream->run.trail);
}

static void resume(Stream *stream) {
    for (;;) {
        if (stream->state == STREAM_IDLE && !begin_task(stream))
            return;
        if (stream->state != STREAM_RUNNABLE)
            return;
        if (stream->round < stream->run.task->repeat) {
            if (fuse(stream) || begin_segment(stream, 0))
                return;
            next_segment(stream);
        } else if (stream->launched_s > now_s(stream) * (1 + 1e-12)) {
            wait_for(stream, STREAM_ON_HOST, stream->launched_s - now_s(stream));
            stream->launched_s = 0;
        } else {
            end_task(stream);
        }
    }
}

static void on_stream_event(Event *event) {
    Stream *stream = OWNER_OF(event, Stream, event);
    double elapsed_s = now_s(stream) - stream->since_s;
    StreamState state = stream->state;
    prefetch_unit(stream);
    stream->state = STREAM_RUNNABLE;
    if (state == STREAM_COMPUTING) {
        book_computing(stream);
        next_segment(stream);
    } else if (state == STREAM_DELAYED) {
        tally_time(&stream->run, present_segment(stream)->cause, elapsed_s);
        next_segment(stream);
    } else if (state == STREAM_QUEUED) {
        tally_time(&stream->run, present_segment(stream)->cause, elapsed_s);
        meet(stream, bond_of(stream->unit, present_segment(stream)->collective), 0);
    } else if (state == STREAM_FUSED) {
        if (unfuse(stream, &elapsed_s) && !begin_segment(stream, elapsed_s))
            next_segment(stream);
    } else {
        tally_time(&stream->run, CAUSE_HOST, elapsed_s);
    }
    resume(stream);
}

void engine_finish_instant(Engine *engine) {
    while (!engine->events->stopped && engine->ready.count + engine->units_done.count > 0)
        if (engine->ready.count > 0) {
            resume(engine->ready.items[--engine->ready.count]);
        } else {
            const Unit *unit = engine->units_done.items[--engine->units_done.count];
            unit->crew->parts.on_done(unit->crew->parts.context, (int)(unit - unit->crew->units));
        }
    for (size_t i = 0; i < engine->units_to_retime.count; i++) {
        engine->units_to_retime.items[i]->needs_retiming = false;
        retime(engine->units_to_retime.items[i]);
    }
    engine->units_to_retime.count = 0;
}

void crew_start(Crew *crew, int number, const Program *program) {
    Unit *unit = &crew->units[number];
    Account *account = tally_account(crew->parts.tally, number);
    int count = (int)program->streams.count;
    assert(unit->tasks_left == 0);
    if (count > unit->stream_capacity) {
        unit->streams = ARENA_ARRAY(unit->engine->arena, Stream, count);
        unit->awaited_tasks = ARENA_ARRAY(unit->engine->arena, int, count);
        unit->stream_capacity = count;
    }
    unit->program = program;
    unit->stream_count = count;
    unit->tasks_left = program_task_count(program);
    for (int i = count - 1; i >= 0; i--) {
        unit->streams[i] = (Stream){.event.fire = on_stream_event,
                                    .unit = unit,
                                    .index = i,
                                    .run = {account, .trail.span = -1}};
        unit->awaited_tasks[i] = NO_TASK;
        make_ready(&unit->streams[i]);
    }
    if (unit->tasks_left == 0)
        end_program(unit, &(Trail){.span = -1});
}

/* The collective that the stream has reached and a peer has not, or NULL. */
static const Collective *awaited_collective(const Stream *stream) {
    if (stream->state != STREAM_MEETING)
        return NULL;
    const Collective *collective = present_segment(stream)->collective;
    const Bond *bond = bond_of(stream->unit, collective);
    return bond->arrived < bond->unit_count ? collective : NULL;
}

Waits crew_waits(const Crew *crew, Arena *arena) {
    Waits waits = {0};
    for (int number = 0; number < (int)crew->parts.folding->units.count; number++) {
        const Unit *unit = &crew->units[number];
        for (int i = 0; i < unit->stream_count && unit->tasks_left > 0; i++) {
            const Stream *stream = &unit->streams[i];
            if (next_task(stream) != NO_TASK)
                *LIST_PUSH(arena, &waits) =
                    (Wait){number, unit->program, next_task(stream), unit->awaited_tasks[i],
                           awaited_collective(stream)};
        }
    }
    return waits;
}
