/* For benchmarks: the cost of a whole command, its workers included. */
#pragma once

#include "tests/support/program.h"

/* The run with the median CPU time. If the command fails, the benchmark exits with status 1. */
ProgramRun timed_run(Arena *arena, int repeats, const char *arguments);
/* The same for any shell line. */
ProgramRun timed_line(Arena *arena, int repeats, const char *line);

void print_cost(const char *name, ProgramRun run, const char *note);

/* Runs the command once, and prints its cost. */
void measure_once(Arena *arena, const char *name, const char *arguments);
