#include "sim/scenario/faults.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/random.h"

/* One fault on one of a Cable's parallel cables. */
typedef struct {
    LinkFault fault;
    int cable;
    int strand; /* numbered over the whole fabric */
    bool active;
    double change_s;
    Random random;
} Harm;

struct Faults {
    const Fabric *fabric;
    int *first_strand; /* by cable, and one more for the total */
    LIST(Harm) harms;
};

static bool names_its_node(const char *name, const Vertex *vertex) {
    size_t length = strlen(name);
    return strncmp(name, vertex->name, length) == 0 && vertex->name[length] == '.';
}

/* Reports write "spines" for all the spines that a leaf sprays over, and likewise the others. */
static bool names_vertex(const char *name, const Vertex *vertex) {
    return names_match(name, vertex->name) || names_its_node(name, vertex) ||
           (vertex->kind == VERTEX_LEAF && names_match(name, "leaves")) ||
           (vertex->kind == VERTEX_SPINE && names_match(name, "spines")) ||
           (vertex->kind == VERTEX_CORE && names_match(name, "cores"));
}

static bool is_named(const Fabric *fabric, const Cable *cable, const char *name) {
    const Vertex *lower = &fabric->vertices.items[cable->lower];
    const Vertex *upper = &fabric->vertices.items[cable->upper];
    const char *arrow = strstr(name, "->");
    if (!arrow)
        return fabric_cable_is_named(fabric, cable, name) || names_vertex(name, lower) ||
               names_vertex(name, upper);
    char from[128];
    snprintf(from, sizeof from, "%.*s", (int)(arrow - name), name);
    return (names_vertex(from, lower) && names_vertex(arrow + 2, upper)) ||
           (names_vertex(from, upper) && names_vertex(arrow + 2, lower));
}

static bool refuse_choice(Arena *arena, const Fabric *fabric, const LinkFault *fault, Source source,
                          Error *err) {
    if (!fault->name)
        return true; /* a sweep's smaller fabrics may lack the tier; the report warns */
    const char **names = ARENA_ARRAY(arena, const char *, fabric->vertices.count + 1);
    for (size_t i = 0; i < fabric->vertices.count; i++)
        names[i] = fabric->vertices.items[i].name;
    return BAD_SOURCE(
        err, source_member(arena, source, "name"),
        "this fabric has no cable or switch \"%s\"%s; the nearest name is \"%s\", and "
        "`prerun platform --xml` lists them all",
        fault->name, fault->tier ? " in that tier" : "", nearest_name(fault->name, names));
}

static void schedule_first(Harm *harm) {
    const LinkFault *fault = &harm->fault;
    harm->change_s = fault->start_s;
    if (fault->every_s == 0)
        return;
    /* A flapping cable is met in its steady state: down for its share of the time. */
    double down_share = fault->duration_s / (fault->duration_s + fault->every_s);
    if (fault->start_s == 0 && random_unit(&harm->random) < down_share) {
        harm->active = true;
        harm->change_s = fault->duration_s * random_unit(&harm->random);
    } else {
        harm->change_s += random_exponential(&harm->random, fault->every_s);
    }
}

static bool add_fault(Arena *arena, Faults *faults, const LinkFault *fault, Source source,
                      uint64_t key, Error *err) {
    const Fabric *fabric = faults->fabric;
    size_t first = faults->harms.count;
    for (size_t i = 0; i < fabric->cables.count; i++) {
        const Cable cable = fabric_cable(fabric, i);
        if (cable.unlimited || (fault->tier && (int)cable.tier != fault->tier - 1) ||
            (fault->name && !is_named(fabric, &cable, fault->name)))
            continue;
        for (int strand = faults->first_strand[i]; strand < faults->first_strand[i + 1]; strand++)
            *LIST_PUSH(arena, &faults->harms) = (Harm){.fault = *fault,
                                                       .cable = (int)i,
                                                       .strand = strand,
                                                       .random.seed = random_mix(key, strand)};
    }
    size_t count = faults->harms.count - first;
    if (count == 0)
        return refuse_choice(arena, fabric, fault, source, err);
    /* A larger fraction harms the same cables and more. */
    size_t chosen =
        fault->fraction > 0 ? (size_t)fmax(1, round(fault->fraction * (double)count)) : 0;
    Random random = {.seed = key};
    Harm *harms = faults->harms.items + first;
    for (size_t i = 0; i < chosen; i++) {
        size_t pick = i + random_below(&random, count - i);
        Harm harm = harms[pick];
        harms[pick] = harms[i];
        harms[i] = harm;
        schedule_first(&harms[i]);
    }
    faults->harms.count = first + chosen;
    return true;
}

bool faults_new(Arena *arena, const Scenario *scenario, const Fabric *fabric, uint64_t seed,
                Faults **out, Error *err) {
    *out = NULL;
    if (scenario->links.count + scenario->dead_switches.count == 0)
        return true;
    Faults *faults = ARENA_NEW(arena, Faults);
    *faults = (Faults){.fabric = fabric,
                       .first_strand = ARENA_ARRAY(arena, int, fabric->cables.count + 1)};
    for (size_t i = 0; i < fabric->cables.count; i++)
        faults->first_strand[i + 1] = faults->first_strand[i] + fabric_cable(fabric, i).count;
    Source links = source_member(arena, scenario->source, "links");
    for (size_t i = 0; i < scenario->links.count; i++)
        if (!add_fault(arena, faults, &scenario->links.items[i], source_item(arena, links, (int)i),
                       random_mix(~seed, i), err))
            return false;
    Source switches = source_member(arena, scenario->source, "dead_switches");
    for (size_t i = 0; i < scenario->dead_switches.count; i++) {
        const DeadSwitch *dead = &scenario->dead_switches.items[i];
        LinkFault fault = {.name = dead->name,
                           .fraction = 1,
                           .start_s = dead->start_s,
                           .duration_s = dead->duration_s};
        if (!add_fault(arena, faults, &fault, source_item(arena, switches, (int)i), seed, err))
            return false;
    }
    faults_advance(faults, 0);
    *out = faults->harms.count > 0 ? faults : NULL;
    return true;
}

bool faults_are_timed(const Faults *faults, Tier highest) {
    for (size_t i = 0; i < faults->harms.count; i++) {
        const Harm *harm = &faults->harms.items[i];
        if ((harm->fault.start_s > 0 || harm->fault.duration_s > 0) &&
            fabric_cable(faults->fabric, harm->cable).tier <= highest)
            return true;
    }
    return false;
}

double faults_next_change_s(const Faults *faults) {
    double next_s = INFINITY;
    for (size_t i = 0; i < faults->harms.count; i++)
        next_s = fmin(next_s, faults->harms.items[i].change_s);
    return next_s;
}

void faults_advance(Faults *faults, double now_s) {
    for (size_t i = 0; i < faults->harms.count; i++) {
        Harm *harm = &faults->harms.items[i];
        if (harm->change_s > now_s)
            continue;
        harm->active = !harm->active;
        double lasts_s = harm->active ? harm->fault.duration_s
                                      : random_exponential(&harm->random, harm->fault.every_s);
        harm->change_s = lasts_s > 0 ? now_s + lasts_s : INFINITY;
    }
}

/* NCCL does not move to another NIC when one drops for a while: it waits. So such a cable stays
 * routed, with next to no rate. */
static double kept_share(const Faults *faults, const Harm *harm) {
    const Cable cable = fabric_cable(faults->fabric, harm->cable);
    bool stalls = cable.tier <= TIER_NIC && harm->fault.duration_s > 0;
    return fmax(harm->fault.capacity, stalls ? 1e-12 : 0);
}

void faults_describe(const Faults *faults, Arena *arena, bool lasting_only,
                     RouterOptions *options) {
    size_t cable_count = faults->fabric->cables.count;
    double *lost = ARENA_ARRAY(arena, double, faults->first_strand[cable_count]);
    for (size_t i = 0; i < faults->harms.count; i++) {
        const Harm *harm = &faults->harms.items[i];
        if (harm->active && (!lasting_only || harm->fault.duration_s == 0))
            lost[harm->strand] = fmax(lost[harm->strand], 1 - kept_share(faults, harm));
    }
    int *cut_count = ARENA_ARRAY(arena, int, cable_count);
    double *capacity_share = ARENA_ARRAY(arena, double, cable_count);
    for (size_t i = 0; i < cable_count; i++) {
        double kept = 0;
        for (int strand = faults->first_strand[i]; strand < faults->first_strand[i + 1]; strand++) {
            cut_count[i] += lost[strand] == 1;
            kept += 1 - lost[strand];
        }
        int alive = fabric_cable(faults->fabric, i).count - cut_count[i];
        capacity_share[i] = alive > 0 ? kept / alive : 1;
    }
    options->cut_count = cut_count;
    options->capacity_share = capacity_share;
}

void faults_mark(const Faults *faults, Arena *arena, Outcome *outcome) {
    const Fabric *fabric = faults->fabric;
    bool *harmed = ARENA_ARRAY(arena, bool, fabric->cables.count);
    for (size_t i = 0; i < faults->harms.count; i++)
        harmed[faults->harms.items[i].cable] = true;
    for (size_t i = 0; i < outcome->links.count; i++) {
        LinkUse *link = &outcome->links.items[i];
        link->faulty = link->cable >= 0 && harmed[link->cable];
    }
    for (size_t i = 0; i < fabric->cables.count; i++)
        if (harmed[i])
            *LIST_PUSH(arena, &outcome->faulty_cables) = arena_printf(
                arena, "%s -> %s", fabric->vertices.items[fabric_cable(fabric, i).lower].name,
                fabric->vertices.items[fabric_cable(fabric, i).upper].name);
}
