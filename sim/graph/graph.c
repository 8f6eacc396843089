#include "sim/graph/graph.h"

#include <assert.h>
#include <string.h>

#include "base/map.h"
#include "sim/graph/program.h"

const char *const cause_names[] = {"compute",
                                   "optimizer",
                                   "host",
                                   "data_loader",
                                   "tensor_parallel",
                                   "context_parallel",
                                   "expert_parallel",
                                   "data_parallel",
                                   "pipeline_transfer",
                                   "communication",
                                   "pipeline_bubble",
                                   "stage_imbalance",
                                   "contention",
                                   "straggler",
                                   "garbage_collection",
                                   NULL};
const char *const phase_names[] = {"forward", "backward", "optimizer", "prefill", "decode", NULL};
const char *const collective_names[] = {"all-reduce", "all-gather", "reduce-scatter", "all-to-all",
                                        "broadcast",  "send-recv",  "send",           NULL};
const char *const algorithm_names[] = {"auto", "ring", "tree", "nvls", "sharp", NULL};

double bus_factor(CollectiveKind kind, int ranks) {
    if (kind == COLLECTIVE_BROADCAST || kind == COLLECTIVE_SEND_RECV || kind == COLLECTIVE_SEND)
        return 1;
    return (kind == COLLECTIVE_ALL_REDUCE ? 2.0 : 1.0) * (ranks - 1) / ranks;
}

int group_domain_count(Group group, const int *rank_domains) {
    Arena *scratch = arena_new();
    Map seen = {0};
    for (int i = 0; i < group.count; i++)
        map_put(&seen, scratch, (uint64_t)rank_domains[group.ranks[i]], &group);
    arena_free(scratch);
    return (int)seen.count;
}

Job *job_new(Arena *arena, const char *name, int rank_count, int slot_count) {
    size_t bindings = (size_t)rank_count * (size_t)slot_count;
    Job *job = ARENA_NEW(arena, Job);
    *job = (Job){.arena = arena,
                 .name = name,
                 .rank_count = rank_count,
                 .slot_count = slot_count,
                 .programs = ARENA_ARRAY(arena, const Program *, rank_count),
                 .stages = ARENA_ARRAY(arena, int, rank_count),
                 .bound_groups = ARENA_ARRAY(arena, int, bindings),
                 .lockstep_slot = -1,
                 .wide_lockstep_slot = -1};
    return job;
}

int job_add_group(Job *job, const int *ranks, int count) {
    *LIST_PUSH(job->arena, &job->groups) =
        (Group){.ranks = arena_copy(job->arena, ranks, count, sizeof *ranks), .count = count};
    return (int)job->groups.count - 1;
}

void job_bind(Job *job, int rank, int slot, int group) {
    job->bound_groups[job_binding(job, rank, slot)] = group + 1;
}

void job_join(Job *job, int slot, const int *ranks, int count) {
    int group = job_add_group(job, ranks, count);
    for (int i = 0; i < count; i++)
        job_bind(job, ranks[i], slot, group);
}

Block *block_new(Job *job, const char *name) {
    Block *block = ARENA_NEW(job->arena, Block);
    *block = (Block){.name = name, .id = (int)job->blocks.count};
    *LIST_PUSH(job->arena, &job->blocks) = block;
    return block;
}

/* Serving lowers every iteration anew, so an Op is filled where it lies. */
static Op *add_op(Job *job, Block *block, OpKind kind, Cause cause) {
    assert(cause < CAUSE_PIPELINE_BUBBLE);
    /* Most blocks of a trace have one operation, so the list starts at that size. */
    if (block->ops.capacity == 0) {
        block->ops.items = ARENA_NEW(job->arena, Op);
        block->ops.capacity = 1;
    }
    Op *op = LIST_PUSH(job->arena, &block->ops);
    op->kind = kind;
    op->cause = cause;
    block->launches += kind != OP_DELAY;
    block->revision++;
    return op;
}

void block_add_kernel(Job *job, Block *block, Cause cause, Kernel kernel) {
    add_op(job, block, OP_KERNEL, cause)->kernel = kernel;
}

void block_add_collective(Job *job, Block *block, Cause cause, Collective collective) {
    assert(collective.slot >= 0 && collective.slot < job->slot_count);
    add_op(job, block, OP_COLLECTIVE, cause)->collective = collective;
}

void block_add_delay(Job *job, Block *block, Cause cause, double seconds) {
    add_op(job, block, OP_DELAY, cause)->delay_s = seconds;
}

void block_clear(Block *block) {
    block->ops.count = 0;
    block->launches = 0;
    block->revision++;
}

Program *program_new(Job *job) {
    Program *program = ARENA_NEW(job->arena, Program);
    program->job = job;
    program->last_task_of_slot = ARENA_ARRAY(job->arena, int, job->slot_count);
    return program;
}

static void follow_earlier_collectives(Program *program, int number) {
    const Task *task = program_task(program, number);
    for (size_t i = 0; i < task->block->ops.count; i++) {
        const Op *op = &task->block->ops.items[i];
        if (op->kind != OP_COLLECTIVE)
            continue;
        int *last = &program->last_task_of_slot[op->collective.slot];
        if (*last > 0 && program_task(program, *last - 1)->stream != task->stream)
            program_depend(program, number, *last - 1);
        *last = number + 1;
    }
}

int program_add(Program *program, Task task) {
    assert(task.stream >= 0 && task.stream < MAX_STREAMS && task.repeat >= 0);
    Arena *arena = program->job->arena;
    while (program->streams.count <= (size_t)task.stream)
        *LIST_PUSH(arena, &program->streams) = (TaskNumbers){0};
    TaskNumbers *stream = &program->streams.items[task.stream];
    int number = (int)program->tasks.count;
    task.repeat += task.repeat == 0;
    *LIST_PUSH(arena, &program->tasks) = (ProgramTask){task, .position = (int)stream->count};
    *LIST_PUSH(arena, stream) = number;
    follow_earlier_collectives(program, number);
    return number;
}

void program_depend(Program *program, int task, int earlier) {
    if (task == NO_TASK || earlier == NO_TASK)
        return;
    assert(task < program_task_count(program));
    int *last = &program->tasks.items[task].last_dependency;
    *LIST_PUSH(program->job->arena, &program->dependencies) = (Dependency){earlier, *last};
    *last = (int)program->dependencies.count;
}

void program_clear(Program *program) {
    program->tasks.count = 0;
    program->dependencies.count = 0;
    for (size_t i = 0; i < program->streams.count; i++)
        program->streams.items[i].count = 0;
    memset(program->last_task_of_slot, 0, program->job->slot_count * sizeof(int));
}

int program_task_count(const Program *program) {
    return (int)program->tasks.count;
}

const Task *program_task(const Program *program, int task) {
    return &program->tasks.items[task].task;
}

int program_next_dependency(const Program *program, int task, int *cursor) {
    int next = *cursor == 0 ? program->tasks.items[task].last_dependency
                            : program->dependencies.items[*cursor - 1].previous;
    if (next == 0)
        return NO_TASK;
    *cursor = next;
    return program->dependencies.items[next - 1].earlier;
}
