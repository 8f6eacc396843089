/* What the engine finds when it looks at the links under its replicas. */
#include <math.h>
#include <string.h>

#include "run/kinds/serving/service.h"
#include "sim/scenario/scenario.h"

/* The most NVLink domains that any run of `width` ranks of a pool spans. */
static int most_domains(const Trial *trial, int first_rank, int gpus, int width) {
    int *ranks = ARENA_ARRAY(trial->arena, int, width), most = 1;
    const int *domains =
        platform_domain_starts(trial->arena, trial->platform, trial->rank_gpus, trial->gpus);
    for (int first = first_rank; width > 1 && first < first_rank + gpus; first += width) {
        for (int i = 0; i < width; i++)
            ranks[i] = first + i;
        most = (int)fmax(most, group_domain_count((Group){ranks, width}, domains));
    }
    return most;
}

/* Whether a fault's name, of a cable or of its ends, may stand for NVLink or xGMI. */
static bool names_scale_up(const Fabric *fabric, const char *name) {
    for (size_t i = 0; i < fabric->cables.count; i++) {
        const Cable cable = fabric_cable(fabric, i);
        const char *lower = fabric->vertices.items[cable.lower].name;
        const char *upper = fabric->vertices.items[cable.upper].name;
        if (cable.tier == TIER_SCALE_UP && (fabric_cable_is_named(fabric, &cable, name) ||
                                            names_match(name, lower) || strstr(name, upper)))
            return true;
    }
    return false;
}

/* The engine's own kernel is timed by formula, which knows nothing of faults. */
static bool has_scale_up_fault(const Trial *trial) {
    for (size_t i = 0; i < trial->scenario->links.count; i++) {
        const LinkFault *fault = &trial->scenario->links.items[i];
        if (fault->tier == 1 + TIER_SCALE_UP ||
            (fault->tier == 0 && names_scale_up(trial->fabric, fault->name)))
            return true;
    }
    return false;
}

static double peer_bytes_per_s(const Trial *trial, int tp) {
    const Platform *platform = trial->platform;
    bool meshed = platform->scale_up == SCALE_UP_MESH;
    if (tp == 1 || (!meshed && platform->scale_up != SCALE_UP_NVSWITCH) || platform->links.ideal ||
        has_scale_up_fault(trial))
        return 0;
    /* A mesh gives a group only the links between its own GPUs. */
    double share = meshed ? (tp - 1.0) / fmax(platform->gpus_per_node - 1, tp - 1) : 1;
    return share * trial->tuning.scale_up_bandwidth *
           link_payload_bytes_per_s(&platform->links.scale_up, platform->scale_up_bytes_per_s);
}

static StageLinks survey(const Service *service, ServingLayout layout, int first_rank, int gpus) {
    const Trial *trial = &service->trial;
    bool together = most_domains(trial, first_rank, gpus, layout.tp) == 1;
    return (StageLinks){
        .expert_domains = most_domains(trial, first_rank, gpus, layout_stage_gpus(layout)),
        .spans_nodes = layout_stage_gpus(layout) > trial->platform->gpus_per_node,
        .peer_bytes_per_s = together ? peer_bytes_per_s(trial, layout.tp) : 0,
        .barrier_s = service->workload.software.barrier_s * trial->tuning.scale_up_latency +
                     trial->platform->scale_up_latency_s};
}

void service_survey_links(Service *service) {
    FleetSetup *setup = &service->setup;
    ServingLayout prefill = service->workload.prefill_pool.parallel;
    int prefill_gpus = setup->replicas.prefill * layout_replica_gpus(prefill);
    setup->prefill_links =
        survey(service, prefill, setup->replicas.first_prefill_rank, prefill_gpus);
    setup->decode_links = survey(service, service->workload.parallel,
                                 setup->replicas.first_decode_rank, setup->gpus - prefill_gpus);
}
