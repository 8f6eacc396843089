/* Prints how each public Kineto sample replays, beside the figures measured from its files. */
#include <math.h>
#include <stdio.h>

#include "tests/support/paths.h"
#include "tests/support/trace_samples.h"

static void print_steps(SampleSteps steps) {
    double worst = 0, sum = 0;
    printf("%-30s %5s %12s %7s %21s %21s\n", "sample", "step", "recorded ms", "error", "compute ms",
           "exposed comm. ms");
    for (size_t i = 0; i < steps.count; i++) {
        const SampleStep *step = &steps.items[i];
        double error = step->replayed_s / step->recorded_s - 1;
        printf("%-30s %5s %12.3f %+6.2f%%", step->run, step->step, 1e3 * step->recorded_s,
               100 * error);
        if (!isnan(step->replayed_compute_s))
            printf(" %9.2f of %8.2f %9.2f of %8.2f", 1e3 * step->replayed_compute_s,
                   1e3 * step->recorded_compute_s, 1e3 * step->replayed_exposed_s,
                   1e3 * step->recorded_exposed_s);
        printf("\n");
        worst = fmax(worst, fabs(error));
        sum += fabs(error);
    }
    printf("%zu steps: mean error %.2f%%, worst %.2f%% (target: 3%%)\n", steps.count,
           100 * sum / (double)steps.count, 100 * worst);
}

int main(void) {
    Arena *arena = arena_new();
    const char *folder = shared_path(arena, "samples/kineto");
    SampleSteps steps = {0};
    Error err;
    bool ok = !folder || replay_samples(arena, folder, &steps, &err);
    if (!folder)
        printf("skipped: the Kineto samples are absent\n");
    else if (ok)
        print_steps(steps);
    else
        printf("%s\n", err.message);
    arena_free(arena);
    return !ok;
}
