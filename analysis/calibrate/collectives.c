/* The tables of an nccl-tests log as collectives to simulate. */
#include <math.h>
#include <string.h>

#include "analysis/calibrate/sources.h"
#include "analysis/collective/collective.h"
#include "base/units.h"

/* The rows of a table err together, so a long one counts for no more than a few rows would. */
static const double row_noise = 0.06, independent_rows = 8;
/* Up to this size a collective is mostly latency, and above the next mostly bandwidth. Between
 * them the library changes protocol, at sizes that differ by version. */
static const double small_bytes = 256 << 10, large_bytes = 128 << 20;

/* Whatever the algorithm, each node or GPU must take in the others' part of the data. */
static bool check_row(const Evidence *evidence, const NcclTest *test, const NcclRow *row,
                      Origin origin, Error *err) {
    const Platform *platform = evidence->cluster.platform;
    Arena *arena = evidence->arena;
    bool networked =
        test->nodes > 1 && test->nodes * platform->gpus_per_node > platform->domain_gpus;
    int parts = networked ? test->nodes : test->gpus;
    double needed = row->bytes * (parts - 1) / parts / row->time_s;
    double limit = fmax(platform->scale_up_bytes_per_s,
                        platform->device_count > 0 ? platform->devices->pcie_bytes_per_s : 0);
    if (networked)
        limit = platform->nics_per_node * platform->nic_bytes_per_s *
                fmax(1, (double)platform->domain_gpus / platform->gpus_per_node);
    if (needed <= 1.02 * limit || limit <= 0)
        return true;
    return BAD_MEASUREMENT(err, origin,
                           "impossible: %s in %s needs %s into each %s, %.1f times the %s that the "
                           "platform gives it; check --platform",
                           quantity_text(arena, QUANTITY_BYTES, row->bytes),
                           quantity_text(arena, QUANTITY_DURATION, row->time_s),
                           quantity_text(arena, QUANTITY_RATE, needed), networked ? "node" : "GPU",
                           needed / limit, quantity_text(arena, QUANTITY_RATE, limit));
}

/* By the model's number: the 100 of a100-80gb with the letters around it, or rtx4090's 4090. */
void evidence_check_device(const Evidence *evidence, const char *device, const char *path) {
    const Platform *platform = evidence->cluster.platform;
    if (!*device || platform->device_count == 0)
        return;
    const char *name = platform->devices->name;
    size_t digit = strcspn(name, "0123456789"), start = digit > 0 && digit < 3 ? 0 : digit;
    const char *model = arena_text(evidence->arena, name + start, strcspn(name + start, "- "));
    if (!strcasestr(device, model))
        result_warn(evidence->result, "%s was recorded on %s, but the platform has %s.", path,
                    device, name);
}

static bool test_case(const Evidence *evidence, const NcclTest *test, Origin origin, Case *c,
                      Error *err) {
    CollectiveQuestion asked = {
        .op = test->kind, .groups = test->groups, .group_run = test->group_run};
    for (size_t i = 0; i < test->rows.count; i++)
        *LIST_PUSH(evidence->arena, &asked.sizes) = test->rows.items[i].bytes;
    *c = evidence->question->c;
    c->gpus = test->gpus * test->groups;
    int used = (c->gpus + test->all_nodes - 1) / test->all_nodes;
    int per_node = evidence->cluster.platform->gpus_per_node;
    if (used > per_node)
        return BAD_MEASUREMENT(
            err, origin,
            "it ran %d GPUs a node, but the platform has %d; set platform.gpus_per_node", used,
            per_node);
    if (test->all_nodes > 1 && used < per_node) {
        asked.gpus_per_node = used;
        c->gpus = test->all_nodes * per_node;
    }
    c->workload = collective_workload_of(evidence->arena, &asked, origin.file);
    return true;
}

static bool add_rows(Evidence *evidence, const NcclTest *test, const Experiment *experiment,
                     const char *path, Error *err) {
    Arena *arena = evidence->arena;
    double noise = row_noise * sqrt(fmax((double)test->rows.count / independent_rows, 1));
    for (size_t i = 0; i < test->rows.count; i++) {
        const NcclRow *row = &test->rows.items[i];
        double share = row->bytes >= large_bytes ? 0.5 : row->bytes > small_bytes ? 2 : 1;
        Measurement measurement = {
            .experiment = experiment,
            .name = arena_printf(arena, "%s of %s", collective_names[test->kind],
                                 quantity_text(arena, QUANTITY_BYTES, row->bytes)),
            .size_index = i,
            .value = row->time_s,
            .noise = share * noise,
            .origin = {path, arena_printf(arena, "line %d", row->line)}};
        if (!check_row(evidence, test, row, measurement.origin, err) ||
            !evidence_add(evidence, measurement, err))
            return false;
    }
    return true;
}

static bool add_test(Evidence *evidence, NcclTest test, const char *path, Error *err) {
    Origin origin = {path, arena_printf(evidence->arena, "line %d", test.line)};
    if (test.gpus == 0) {
        int gpus = evidence->question->c.gpus, per_node = evidence->cluster.platform->gpus_per_node;
        test.gpus = gpus / test.groups;
        test.nodes = test.all_nodes = (gpus + per_node - 1) / per_node;
    }
    if (test.gpus == 0)
        return BAD_MEASUREMENT(err, origin,
                               "the log does not list its ranks, or not all of them; pass --gpus");
    if (test.kinds == 0 || test.gpus < 2) {
        result_warn(evidence->result, "%s, %s: this test is not one that prerun simulates.", path,
                    origin.where);
        return true;
    }
    if (test.kinds & (test.kinds - 1))
        result_warn(evidence->result,
                    "%s, %s: the log does not name its test, which is taken as %s.", path,
                    origin.where, collective_names[test.kind]);
    const char *doubt = nccl_test_doubt(evidence->arena, path, &test, test.kind, test.gpus);
    if (doubt)
        result_warn(evidence->result, "%s", doubt);
    evidence_check_device(evidence, test.device, path);
    Case c;
    if (!test_case(evidence, &test, origin, &c, err))
        return false;
    const Experiment *experiment =
        evidence_experiment(evidence, EXPERIMENT_COLLECTIVE, c, origin, err);
    return experiment && add_rows(evidence, &test, experiment, path, err);
}

bool evidence_add_collectives(Evidence *evidence, const Measurements *file, Error *err) {
    for (size_t i = 0; i < file->network.warnings.count; i++)
        result_warn(evidence->result, "%s", file->network.warnings.items[i]);
    for (size_t i = 0; i < file->network.tests.count; i++)
        if (!add_test(evidence, file->network.tests.items[i], file->path, err))
            return false;
    return true;
}
