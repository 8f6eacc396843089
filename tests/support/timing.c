#include "tests/support/timing.h"

#include <stdio.h>
#include <stdlib.h>

#include "tests/support/paths.h"

static int by_cpu_time(const void *a, const void *b) {
    double left = ((const ProgramRun *)a)->cpu_s;
    double right = ((const ProgramRun *)b)->cpu_s;
    return (left > right) - (left < right);
}

ProgramRun timed_line(Arena *arena, int repeats, const char *line) {
    ProgramRun *runs = ARENA_ARRAY(arena, ProgramRun, repeats);
    for (int i = 0; i < repeats; i++) {
        runs[i] = run_shell(arena, "%s", line);
        if (runs[i].status != 0)
            exit_with(arena_printf(arena, "%s\nexits %d: %s", line, runs[i].status, runs[i].err));
    }
    qsort(runs, repeats, sizeof *runs, by_cpu_time);
    return runs[repeats / 2];
}

ProgramRun timed_run(Arena *arena, int repeats, const char *arguments) {
    return timed_line(arena, repeats, arena_printf(arena, "prerun %s", arguments));
}

void print_cost(const char *name, ProgramRun run, const char *note) {
    printf("%7.3f CPU-s %7.3f s %5.0f MB  %s%s%s\n", run.cpu_s, run.wall_s, run.peak_bytes / 1e6,
           name, *note ? ": " : "", note);
    fflush(stdout);
}

void measure_once(Arena *arena, const char *name, const char *arguments) {
    print_cost(name, timed_run(arena, 1, arguments), "");
}
