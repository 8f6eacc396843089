#include "sim/network/sharing.h"

#include <math.h>
#include <string.h>

#include "base/map.h"
#include "base/random.h"

enum { MOST_RATES_REMEMBERED = 4 << 20 };

/* On hashed routes large questions seldom come again. Those of a size are remembered while they
 * have this credit: each new one spends 1, and each that comes again earns more. */
enum { FIRST_CREDIT = 2048, CREDIT_FOR_REUSE = 8, SIZE_CLASSES = 64 };

/* A slot of the table that finds, within one question, the constraint with the same proportions. */
typedef struct {
    uint64_t proportions;
    uint64_t question;
    size_t constraint;
} Twin;

struct Sharing {
    Arena *arena;
    double pause_spread;
    bool filled_fabric;
    Map answers;
    size_t rates_remembered;
    int64_t credit_spent[SIZE_CLASSES]; /* by the bits in the count of flows */

    /* The present question. */
    uint64_t question;
    const double *limits;
    size_t flow_count;
    LIST(Constraint) constraints;
    LIST(Term) terms;
    LIST(SimgridLoad) loads; /* by constraint */
    Twin *twins;
    size_t twin_capacity;

    /* By flow. */
    size_t flow_capacity;
    double *rates;
    Share *shares;
};

Sharing *sharing_new(Arena *arena, double pause_spread) {
    return arena_copy(arena, &(Sharing){arena, .pause_spread = pause_spread}, 1, sizeof(Sharing));
}

void sharing_begin(Sharing *sharing) {
    sharing->question++;
    sharing->constraints.count = sharing->terms.count = 0;
}

static uint64_t mix_number(uint64_t key, double value) {
    float rounded = (float)value;
    uint32_t bits;
    memcpy(&bits, &rounded, sizeof bits);
    return random_mix(key, bits);
}

static Twin *find_twin(Sharing *sharing, uint64_t proportions) {
    if (2 * sharing->constraints.count >= sharing->twin_capacity) {
        /* Forgetting the twins seen so far only leaves a few constraints too many. */
        sharing->twin_capacity = sharing->twin_capacity ? 4 * sharing->twin_capacity : 256;
        sharing->twins = ARENA_ARRAY(sharing->arena, Twin, sharing->twin_capacity);
    }
    size_t mask = sharing->twin_capacity - 1;
    size_t at = proportions & mask;
    while (sharing->twins[at].question == sharing->question &&
           sharing->twins[at].proportions != proportions)
        at = (at + 1) & mask;
    return &sharing->twins[at];
}

/* Earlier copies stay where they are when the room runs out, since constraints point at them. */
static const Term *copy_terms(Sharing *sharing, const Constraint *constraint) {
    if (sharing->terms.count + constraint->term_count > sharing->terms.capacity) {
        sharing->terms.capacity = 2 * (sharing->terms.capacity + constraint->term_count);
        sharing->terms.items = ARENA_ARRAY(sharing->arena, Term, sharing->terms.capacity);
        sharing->terms.count = 0;
    }
    Term *copy = sharing->terms.items + sharing->terms.count;
    sharing->terms.count += constraint->term_count;
    return memcpy(copy, constraint->terms, constraint->term_count * sizeof(Term));
}

static bool is_tighter(const Constraint *constraint, const Constraint *twin) {
    double twin_room = twin->bytes_per_s / twin->terms[0].streams;
    double room = constraint->bytes_per_s / constraint->terms[0].streams;
    /* In a tie the lower tier stands, so that the fabric is not blamed for what a NIC does. */
    return room < twin_room * (constraint->tier < twin->tier ? 1 + 1e-6 : 1 - 1e-6);
}

void sharing_constrain(Sharing *sharing, const Constraint *constraint) {
    const Term *terms = constraint->terms;
    uint64_t proportions = 0;
    for (size_t i = 0; i < constraint->term_count; i++)
        proportions += mix_number((uint64_t)terms[i].flow, terms[i].streams / terms[0].streams);
    Twin *twin = find_twin(sharing, proportions);
    if (twin->question != sharing->question) {
        *twin = (Twin){proportions, sharing->question, sharing->constraints.count};
        (void)LIST_PUSH(sharing->arena, &sharing->constraints);
    } else if (!is_tighter(constraint, &sharing->constraints.items[twin->constraint])) {
        return;
    }
    sharing->constraints.items[twin->constraint] = *constraint;
    sharing->constraints.items[twin->constraint].terms = copy_terms(sharing, constraint);
}

static const Term *end_of(const Constraint *constraint) {
    return constraint->terms + constraint->term_count;
}

static void share(Sharing *sharing) {
    simgrid_share(sharing->loads.items, sharing->loads.count, sharing->limits, sharing->flow_count,
                  sharing->rates);
}

static bool is_full(const Constraint *constraint, const double *rates) {
    double load_bytes_per_s = 0;
    for (const Term *term = constraint->terms; term < end_of(constraint); term++)
        load_bytes_per_s += term->streams * rates[term->flow];
    return load_bytes_per_s > 0.98 * constraint->bytes_per_s;
}

static double fastest_rate(const Constraint *constraint, const double *rates) {
    double fastest = 0;
    for (const Term *term = constraint->terms; term < end_of(constraint); term++)
        fastest = rates[term->flow] > fastest ? rates[term->flow] : fastest;
    return fastest;
}

/* A flow that is held back elsewhere pauses the links that feed its bottleneck, for a share of the
 * rate that it cannot use, and so takes that rate from their other flows. */
static double rate_after_pauses(const Sharing *sharing, const Constraint *constraint) {
    const double *rates = sharing->rates;
    double fastest = fastest_rate(constraint, rates), unused = 0;
    bool full = is_full(constraint, rates);
    for (const Term *term = constraint->terms; term < end_of(constraint); term++)
        if (!full || rates[term->flow] < 0.99 * fastest)
            unused += term->streams * (sharing->limits[term->flow] - rates[term->flow]);
    /* As if the paused rate were one more flow's, so that the link never stops. */
    double capacity = constraint->bytes_per_s, paused = unused * sharing->pause_spread;
    return capacity * capacity / (capacity + paused);
}

static void ask_simgrid(Sharing *sharing) {
    sharing->loads.count = 0;
    for (size_t i = 0; i < sharing->constraints.count; i++) {
        const Constraint *constraint = &sharing->constraints.items[i];
        *LIST_PUSH(sharing->arena, &sharing->loads) =
            (SimgridLoad){constraint->bytes_per_s, constraint->terms, constraint->term_count};
    }
    share(sharing);
    for (size_t i = 0; i < sharing->constraints.count; i++) {
        const Constraint *constraint = &sharing->constraints.items[i];
        sharing->filled_fabric |= sharing->flow_count > 1 && constraint->tier >= TIER_SPINE &&
                                  is_full(constraint, sharing->rates);
        if (sharing->pause_spread > 0 && constraint->tier >= TIER_NIC)
            sharing->loads.items[i].bytes_per_s = rate_after_pauses(sharing, constraint);
    }
    if (sharing->pause_spread > 0)
        share(sharing);
}

/* The same for questions that differ only in which links and flows they are about. */
static uint64_t question_key(const Sharing *sharing) {
    uint64_t key = random_mix_bytes(0, sharing->limits, sharing->flow_count * sizeof(double));
    for (size_t i = 0; i < sharing->constraints.count; i++) {
        const Constraint *constraint = &sharing->constraints.items[i];
        key = mix_number(key + constraint->tier, constraint->bytes_per_s);
        for (const Term *term = constraint->terms; term < end_of(constraint); term++)
            key = mix_number(key + (uint64_t)term->flow, term->streams);
    }
    return key;
}

static const double *find_rates(Sharing *sharing) {
    if (sharing->constraints.count == 0)
        return sharing->limits;
    int64_t *spent = &sharing->credit_spent[63 - __builtin_clzll(sharing->flow_count)];
    uint64_t key = question_key(sharing);
    const double *known = map_get(&sharing->answers, key);
    *spent += known ? -CREDIT_FOR_REUSE : *spent < FIRST_CREDIT;
    if (known)
        return known;
    ask_simgrid(sharing);
    if (*spent < FIRST_CREDIT && sharing->rates_remembered < MOST_RATES_REMEMBERED) {
        sharing->rates_remembered += sharing->flow_count + 8;
        map_put(&sharing->answers, sharing->arena, key,
                arena_copy(sharing->arena, sharing->rates, sharing->flow_count, sizeof(double)));
    }
    return sharing->rates;
}

static void note_holds(const Constraint *constraint, const double *rates, Share *shares) {
    double fullness = 0, fastest = fastest_rate(constraint, rates);
    for (const Term *term = constraint->terms; term < end_of(constraint); term++)
        fullness += term->streams * rates[term->flow] / constraint->bytes_per_s;
    for (const Term *term = constraint->terms; term < end_of(constraint); term++)
        if (rates[term->flow] >= fastest * (1 - 1e-6) && fullness > shares[term->flow].fullness)
            shares[term->flow] = (Share){rates[term->flow], constraint->link, fullness};
}

const Share *sharing_solve(Sharing *sharing, const double *limits, size_t flow_count) {
    sharing->limits = limits;
    sharing->flow_count = flow_count;
    if (flow_count > sharing->flow_capacity) {
        sharing->flow_capacity = 2 * flow_count;
        sharing->rates = ARENA_ARRAY(sharing->arena, double, sharing->flow_capacity);
        sharing->shares = ARENA_ARRAY(sharing->arena, Share, sharing->flow_capacity);
    }
    const double *rates = find_rates(sharing);
    for (size_t i = 0; i < flow_count; i++)
        sharing->shares[i] = (Share){rates[i], .link = -1};
    for (size_t i = 0; i < sharing->constraints.count; i++)
        note_holds(&sharing->constraints.items[i], rates, sharing->shares);
    return sharing->shares;
}

bool sharing_filled_fabric(const Sharing *sharing) {
    return sharing->filled_fabric;
}
