/* The simulator's own cost: one step, the hard cases, growth with size, the stress battery, and two
 * workers against one. Costs are also given in start-ups, the CPU time of `prerun list devices`,
 * which vary less between machines than seconds do. With PRERUN_PLOT set to a file, it also draws
 * cost against GPU count. */
#include <stdlib.h>
#include <string.h>

#include "base/files/text.h"
#include "base/files/write.h"
#include "reports/render.h"
#include "tests/support/paths.h"
#include "tests/support/timing.h"

#define GPT3 "run gpt3-175b --platform dgx-h100 --gpus 4096"
#define FSDP                                                                                       \
    "run llama3-70b --platform dgx-h100 --gpus 4096 --set workload.global_batch=4096 "             \
    "--set workload.software=pytorch-fsdp --set workload.recompute=full --set "                    \
    "'workload.parallel={\"zero\":3}'"

#define DEEPSEEK "run deepseek-v3 --platform dgx-h100 --gpus 2048"
#define ROUGH " --set platform.routing=ecmp --set scenario.placement=random"

typedef struct {
    Arena *arena;
    double start_cpu_s;
} Bench;

static void report(const Bench *bench, const char *name, ProgramRun run, const char *note) {
    print_cost(name, run,
               arena_printf(bench->arena, "%.1f start-ups%s%s", run.cpu_s / bench->start_cpu_s,
                            *note ? "; " : "", note));
}

static void steps(const Bench *bench) {
    const struct {
        const char *name, *arguments;
        int repeats;
    } cases[] = {
        {"gpt3-175b, 4096 GPUs", GPT3, 9},
        {"jitter on every rank", GPT3 " --set scenario.jitter=0.02", 3},
        {"two jobs, 4:1 spine",
         GPT3 " --set platform.oversubscription=4 --set scenario.placement=fragmented "
              "--set 'scenario.neighbours=[{}]'",
         3},
        {"pipeline, ECMP, random placement", GPT3 ROUGH, 3},
        {"FSDP, ECMP, random placement", FSDP ROUGH, 3},
        {"deepseek-v3, 2048 GPUs", DEEPSEEK, 3},
        {"deepseek-v3, 2:1 spine, random placement",
         DEEPSEEK " --set platform.oversubscription=2 --set scenario.placement=random", 1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        report(bench, cases[i].name, timed_run(bench->arena, cases[i].repeats, cases[i].arguments),
               "");
}

/* Every replica has 16 sequences, whatever the count. Three tiers of 128-port switches join 524,288
 * NICs. */
static ProgramRun llama_405b(Arena *arena, int gpus, int repeats, const char *settings) {
    return timed_run(
        arena, repeats,
        arena_printf(arena,
                     "run llama3-405b --platform dgx-h100 --gpus %d --set platform.switch_ports=%d "
                     "--set workload.global_batch=%d%s",
                     gpus, gpus > 524288 ? 256 : 128, gpus / 8, settings));
}

static const char *growth_note(Arena *arena, ProgramRun run, ProgramRun smaller, int smaller_gpus) {
    return arena_printf(arena, "%.1f times the time, %.1f the memory of %d",
                        run.cpu_s / smaller.cpu_s, run.peak_bytes / smaller.peak_bytes,
                        smaller_gpus);
}

static void rough_growth(const Bench *bench) {
    const char *settings = ROUGH " --set scenario.jitter=0.02";
    ProgramRun small = llama_405b(bench->arena, 1024, 3, settings);
    report(bench, "llama3-405b, ECMP, random placement, jitter, 1024 GPUs", small, "");
    ProgramRun large = llama_405b(bench->arena, 10240, 1, settings);
    report(bench, "the same, 10240 GPUs", large, growth_note(bench->arena, large, small, 1024));
}

static void write_plot(const Document *document, const char *path) {
    const char *page = document_html(document, "./dev bench simulator");
    const char *start = strstr(page, "<svg");
    const char *end = start ? strstr(start, "</svg>") : NULL;
    if (!end)
        exit_with("the page has no chart");
    const char *svg =
        arena_printf(document_arena(document),
                     "<svg xmlns=\"http://www.w3.org/2000/svg\" font-family=\"sans-serif\" "
                     "style=\"background:#fff\"%.*s</svg>\n",
                     (int)(end - start - 4), start + 4);
    Error err;
    or_exit(file_write(path, svg, strlen(svg), &err), &err);
}

static void growth(const Bench *bench) {
    Arena *arena = bench->arena;
    const int counts[] = {1280, 4096, 12800, 16384, 40960, 131072, 1048576};
    ProgramRun runs[COUNT_OF(counts)];
    Document *document = document_new(arena);
    Chart *chart = document_chart(document, "One step of llama3-405b",
                                  (Axis){.label = "GPUs", .logarithmic = true},
                                  (Axis){.label = "CPU-seconds", .logarithmic = true});
    chart_series(chart, "one step of llama3-405b", SERIES_LINE);
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        runs[i] = llama_405b(arena, counts[i], counts[i] > 200000 ? 1 : 3, "");
        const char *note = "";
        for (size_t j = 0; j < i; j++)
            if (counts[i] == 10 * counts[j])
                note = growth_note(arena, runs[i], runs[j], counts[j]);
        report(bench, arena_printf(arena, "llama3-405b, %d GPUs", counts[i]), runs[i], note);
        chart_point(chart, counts[i], runs[i].cpu_s, 0, 0, NULL);
    }
    if (getenv("PRERUN_PLOT"))
        write_plot(document, getenv("PRERUN_PLOT"));
}

static void ensembles(const Bench *bench) {
    Arena *arena = bench->arena;
    report(bench, "stress, gpt3-175b, 4096 GPUs, on two cores",
           timed_run(arena, 1, "stress gpt3-175b --platform dgx-h100 --gpus 4096 --jobs 2"), "");
    const char *scale = "scale gpt3-175b --platform dgx-h100 --gpus 512,1024,2048,4096 --jobs";
    ProgramRun one = timed_run(arena, 1, arena_printf(arena, "%s 1", scale));
    ProgramRun two = timed_run(arena, 1, arena_printf(arena, "%s 2", scale));
    report(bench, "scale with two workers", two,
           arena_printf(arena, "%.2f times one worker's rate", one.wall_s / two.wall_s));
}

int main(void) {
    Arena *arena = arena_new();
    ProgramRun start = timed_run(arena, 9, "list devices");
    print_cost("starting the program", start, "");
    Bench bench = {arena, start.cpu_s};
    steps(&bench);
    growth(&bench);
    rough_growth(&bench);
    ensembles(&bench);
    arena_free(arena);
    return 0;
}
