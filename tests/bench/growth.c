/* How the cost of a step grows with the job: layouts, fabrics, transports and scenarios at 512 GPUs
 * and at ten times that, with the same work for each GPU. Arguments choose cases by name. */
#include <stdio.h>
#include <string.h>

#include "tests/support/timing.h"

enum { SMALL_GPUS = 512, GROWTH = 10 };

#define SET(setting) " --set '" setting "'"
#define SCATTERED SET("scenario.placement=random") SET("platform.oversubscription=2")
#define HASHED SCATTERED SET("platform.routing=ecmp")

typedef struct {
    const char *arguments;
    int gpus_per_sequence;
} Layout;

static const Layout pipeline = {"gpt3-175b", 4};
static const Layout context = {"llama3-70b" SET("workload.parallel={\"tp\":8,\"cp\":4,\"pp\":2}")
                                   SET("workload.model.layers=16"),
                               16};
static const Layout experts = {"mixtral-8x7b" SET("workload.parallel={\"ep\":8,\"pp\":4}"), 1};
static const Layout wide_experts = {
    "deepseek-v3" SET("workload.parallel={\"ep\":32,\"pp\":4}") SET("workload.model.layers=12"), 1};
static const Layout sharded = {"llama3-70b" SET("workload.software=pytorch-fsdp")
                                   SET("workload.recompute=full")
                                       SET("workload.parallel={\"zero\":3}"),
                               1};

static const struct {
    const char *name;
    const Layout *layout;
    const char *settings;
} cases[] = {
    {"pipeline", &pipeline, ""},
    {"pipeline, oversubscribed", &pipeline, SET("platform.oversubscription=4")},
    {"pipeline, scattered", &pipeline, SCATTERED},
    {"pipeline, hashed", &pipeline, HASHED},
    {"context, hashed", &context, HASHED},
    {"experts, hashed", &experts, HASHED},
    {"wide experts, scattered", &wide_experts, SCATTERED},
    {"wide experts, hashed", &wide_experts, HASHED},
    {"FSDP, hashed", &sharded, HASHED},
    {"fat tree, hashed", &pipeline, HASHED SET("platform.topology=fat-tree")},
    {"dragonfly", &pipeline, SET("scenario.placement=random") SET("platform.topology=dragonfly")},
    {"dragonfly+", &pipeline,
     SET("scenario.placement=random") SET("platform.topology=dragonfly-plus")},
    {"two sites", &pipeline,
     SET("platform.sites=2") SET("platform.site_bandwidth=12.8Tbps")
         SET("platform.site_latency=1ms")},
    {"static routes", &pipeline, SCATTERED SET("platform.routing=static")},
    {"spraying", &pipeline, SCATTERED SET("platform.routing=spray")},
    {"fair, hashed", &pipeline, HASHED SET("platform.congestion_control=fair")},
    {"pfc, hashed", &pipeline, HASHED SET("platform.congestion_control=pfc")},
    {"dcqcn, hashed", &pipeline, HASHED SET("platform.congestion_control=dcqcn")},
    {"nscc, hashed", &pipeline, HASHED SET("platform.congestion_control=nscc")},
    {"jitter", &pipeline, SET("scenario.jitter=0.02")},
    {"jitter, scattered", &pipeline, SCATTERED SET("scenario.jitter=0.02")},
    {"jitter, FSDP", &sharded, SET("scenario.jitter=0.02")},
    {"cut cables", &pipeline,
     SET("scenario.links=[{\"tier\":\"spine\",\"fraction\":0.02,\"capacity\":0}]")},
    {"flapping cables", &pipeline,
     SET("scenario.links=[{\"tier\":\"spine\",\"fraction\":0.001,\"capacity\":0,\"duration\":\"0."
         "2s\",\"every\":\"1s\"}]")},
    {"a twin job", &pipeline, SCATTERED SET("scenario.neighbours=[{}]")},
    {"an incast", &pipeline, SET("scenario.incast.senders=32")},
    {"a checkpoint", &pipeline, SET("scenario.checkpoint_burst={}")},
    {"stated losses", &pipeline, SCATTERED SET("scenario.congestion.incast_loss=0.2")},
};

static ProgramRun run_step(Arena *arena, const Layout *layout, const char *settings, int gpus) {
    return timed_run(
        arena, gpus == SMALL_GPUS ? 3 : 1,
        arena_printf(
            arena,
            "run %s%s --platform dgx-h100 --gpus %d --set workload.global_batch=%d --ignore-memory",
            layout->arguments, settings, gpus, gpus / layout->gpus_per_sequence));
}

static bool is_chosen(const char *name, char **choices) {
    for (char **choice = choices; *choice; choice++)
        if (strstr(name, *choice))
            return true;
    return !*choices;
}

int main(int count, char **arguments) {
    (void)count;
    Arena *arena = arena_new();
    ProgramRun start = timed_run(arena, 9, "list devices");
    print_cost("starting the program", start, "");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (!is_chosen(cases[i].name, arguments + 1))
            continue;
        ProgramRun small = run_step(arena, cases[i].layout, cases[i].settings, SMALL_GPUS);
        ProgramRun large = run_step(arena, cases[i].layout, cases[i].settings, GROWTH * SMALL_GPUS);
        print_cost(cases[i].name, large,
                   arena_printf(arena, "%.1f times %.3f CPU-s, and %.1f times %.0f MB",
                                large.cpu_s / small.cpu_s, small.cpu_s,
                                large.peak_bytes / small.peak_bytes, small.peak_bytes / 1e6));
    }
    arena_free(arena);
    return 0;
}
