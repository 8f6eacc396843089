#include "tests/support/timing.h"

#include <stdio.h>
#include <stdlib.h>

static int by_cpu_time(const void *a, const void *b) {
    double left = ((const ProgramRun *)a)->cpu_s;
    double right = ((const ProgramRun *)b)->cpu_s;
    return (left > right) - (left < right);
}

ProgramRun timed_run(Arena *arena, int repeats, const char *arguments) {
    ProgramRun *runs = ARENA_ARRAY(arena, ProgramRun, repeats);
    for (int i = 0; i < repeats; i++) {
        runs[i] = run_prerun(arena, "%s", arguments);
        if (runs[i].status != 0) {
            printf("prerun %s\n%s", arguments, runs[i].err);
            exit(1);
        }
    }
    qsort(runs, repeats, sizeof *runs, by_cpu_time);
    return runs[repeats / 2];
}

void print_cost(const char *name, ProgramRun run, const char *note) {
    printf("%-42s %7.3f CPU-s %5.0f MB  %s\n", name, run.cpu_s, run.peak_bytes / 1e6, note);
    fflush(stdout);
}
