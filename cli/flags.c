/* The flags that commands share, and reading their values. */
#include <math.h>
#include <string.h>

#include "base/units.h"
#include "cli/command.h"

static const struct {
    unsigned set; /* 0: every command */
    Flag flag;
} shared_flags[] = {
    {FLAGS_PLATFORM,
     {"--platform", "P", false,
      "the cluster: a preset, a device, JSON or its file, or a topology file"}},
    {FLAGS_GPUS, {"--gpus", "N", false, "how many GPUs"}},
    {FLAGS_PLATFORM,
     {"--set", "KEY=VALUE", true,
      "change one key, such as workload.parallel.tp=4 or platform.oversubscription=2"}},
    {FLAGS_SIMULATION,
     {"--scenario", "FILE", false,
      "slow ranks, jitter, faulty links, placement and other traffic"}},
    {FLAGS_SIMULATION,
     {"--calibration", "FILE", false, "what `prerun calibrate` fitted to your measurements"}},
    {FLAGS_SIMULATION, {"--seed", "N", false, "the seed of every random draw (default 1)"}},
    {FLAGS_SIMULATION,
     {"--jobs", "N", false,
      "simulations at once (default: one for each core); never changes the result"}},
    {FLAGS_SIMULATION,
     {"--detail", "rank", false,
      "simulate every rank and every flow apart; slower. The default is within about 1% of it, "
      "except in large jobs whose tensor-parallel ranks differ in speed or path"}},
    {FLAGS_SIMULATION,
     {"--ignore-memory", NULL, false, "simulate a job that does not fit, and warn"}},
    {FLAGS_SWEEP, {"--shard", "I/N", false, "do part I (from 0) of N, for `prerun merge` to join"}},
    {FLAGS_SWEEP,
     {"--meet", "FOLDER", false,
      "where the parts hand each other their cases (default: ~/.cache/prerun)"}},
    {FLAGS_SWEEP,
     {"--resume", "FILE", false, "keep finished cases in FILE, and skip those that it holds"}},
    {FLAGS_TIMELINE, {"--timeline", "FILE", false, "write a trace for ui.perfetto.dev"}},
    {0, {"--json", NULL, false, "print the result alone, as JSON"}},
    {0, {"--html", "FILE", false, "write the report as one self-contained page"}},
    {0,
     {"--csv", "FILE", false,
      "write the first table to FILE and the others beside it; or name a folder"}},
};

static bool has_own_flag(const Command *command, const char *name) {
    for (const Flag *flag = command->flags; flag && flag->name; flag++)
        if (strcmp(flag->name, name) == 0)
            return true;
    return false;
}

const Flag *command_flags(Arena *arena, const Command *command) {
    LIST(Flag) flags = {0};
    for (const Flag *flag = command->flags; flag && flag->name; flag++)
        *LIST_PUSH(arena, &flags) = *flag;
    for (size_t i = 0; i < COUNT_OF(shared_flags); i++) {
        unsigned set = shared_flags[i].set;
        if ((command->shared_flags & set) == set &&
            !has_own_flag(command, shared_flags[i].flag.name))
            *LIST_PUSH(arena, &flags) = shared_flags[i].flag;
    }
    *LIST_PUSH(arena, &flags) = (Flag){0};
    return flags.items;
}

const char *flag_value(const Invocation *invocation, const char *name) {
    for (size_t i = 0; i < invocation->flags.count; i++)
        if (strcmp(invocation->flags.items[i].name, name) == 0)
            return invocation->flags.items[i].value;
    return NULL;
}

TextList flag_values(const Invocation *invocation, const char *name) {
    TextList values = {0};
    for (size_t i = 0; i < invocation->flags.count; i++)
        if (strcmp(invocation->flags.items[i].name, name) == 0)
            *LIST_PUSH(invocation->arena, &values) = invocation->flags.items[i].value;
    return values;
}

static bool parse_integer(const char *name, const char *text, int min, int max, int *out,
                          Error *err) {
    double number = 0;
    const char *rest = number_scan(text + strspn(text, " "), &number);
    if (!rest || rest[strspn(rest, " ")] || number != floor(number) || number < min || number > max)
        return BAD_INPUT(err, NULL, name,
                         "\"%.60s\" will not do; write a whole number from %d to %d", text, min,
                         max);
    *out = (int)number;
    return true;
}

bool flag_integer(const Invocation *invocation, const char *name, int min, int max, int *out,
                  Error *err) {
    const char *text = flag_value(invocation, name);
    return !text || parse_integer(name, text, min, max, out, err);
}

bool flag_number(const Invocation *invocation, const char *name, double min, double max,
                 double *out, Error *err) {
    const char *text = flag_value(invocation, name);
    if (!text)
        return true;
    double number;
    if (!quantity_parse(QUANTITY_NUMBER, text, NULL, name, &number, err))
        return false;
    if (number < min || number > max)
        return BAD_INPUT(err, NULL, name, "%.60s is out of range; write a number from %g to %g",
                         text, min, max);
    *out = number;
    return true;
}

bool flag_gpu_counts(const Invocation *invocation, GpuCounts *out, Error *err) {
    const char *rest = flag_value(invocation, "--gpus");
    if (!rest)
        return BAD_INPUT(err, NULL, "--gpus", "is missing; say how many GPUs, as in: %s",
                         invocation->command ? invocation->command->example : "--gpus 64");
    *out = (GpuCounts){0};
    do {
        size_t length = strcspn(rest, ",");
        const char *item = arena_text(invocation->arena, rest, length);
        if (out->count == MAX_GPU_COUNTS)
            return BAD_INPUT(err, NULL, "--gpus", "more than the limit of %d counts; list fewer",
                             MAX_GPU_COUNTS);
        if (out->count > 0 && item[0] == '0' && length == 3)
            return BAD_INPUT(err, NULL, "--gpus",
                             "a comma starts the next count; write 1024, not 1,024");
        if (!parse_integer("--gpus", item, 1, MAX_FLAG_GPUS, LIST_PUSH(invocation->arena, out),
                           err))
            return false;
        rest += length;
    } while (*rest++);
    return true;
}
