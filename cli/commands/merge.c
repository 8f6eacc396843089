#include "cli/command.h"

/* Becomes the command that the shards ran, with their cases at hand. */
static bool redirect(Invocation *invocation, Error *err) {
    Runner runner = invocation->runner;
    TextList question;
    const char *first_path = invocation->arguments.items[0];
    if (!journal_open(invocation->arena, NULL, &runner.journal, err) ||
        !shards_merge(invocation->arena, invocation->arguments, runner.journal, &runner.shard,
                      &question, err) ||
        !invocation_parse(invocation->arena, question, invocation, err))
        return false;
    if (!(invocation->command->shared_flags & FLAGS_SWEEP) || flag_value(invocation, "--shard") ||
        flag_value(invocation, "--resume") || flag_value(invocation, "--meet"))
        return BAD_INPUT(err, first_path, "question", "is not a sweep's; run the shard again");
    invocation->runner = runner;
    return true;
}

static const Flag flags[] = {
    {"--jobs", "N", false,
     "worker processes for what is left to simulate; default one for each core"},
    {0},
};

const Command merge_command = {
    .name = "merge",
    .position = 800,
    .usage = "FILE...",
    .summary = "The result of a sweep that was run in parts, with --shard I/N",
    .example = "prerun compare llama3-8b --platform dgx-h100 --platform dgx-a100 --gpus 8 --shard "
               "0/1 > part0.json && prerun merge part0.json",
    .min_arguments = 1,
    .max_arguments = -1,
    .flags = flags,
    .redirect = redirect,
};
