/* For benchmarks: the cost of a whole command, its workers included. */
#pragma once

#include "tests/support/program.h"

/* The run with the median CPU time. Ends the benchmark with the message if the command fails. */
ProgramRun timed_run(Arena *arena, int repeats, const char *arguments);

void print_cost(const char *name, ProgramRun run, const char *note);
