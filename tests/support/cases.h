/* `prerun run` on inputs written in the test. In each text, single quotes stand for double ones;
 * a text that does not start with a brace is a preset's name. */
#pragma once

#include "tests/support/program.h"

typedef struct {
    const char *workload;
    const char *platform;
    int gpus;
    const char *scenario; /* may be NULL */
    const char *flags;    /* may be NULL */
} TestCase;

/* The arguments of a command, with the texts written to scratch files. */
const char *case_arguments(Arena *arena, TestCase c);

ProgramRun try_case(Arena *arena, TestCase c);
/* Both fail the test unless it runs. */
const cJSON *run_case(Arena *arena, TestCase c);
double step_time_s(Arena *arena, TestCase c);

TestCase with_scenario(TestCase c, const char *scenario);
TestCase with_flags(Arena *arena, TestCase c, const char *flags);
