#include "analysis/band/luck.h"

#include <math.h>
#include <stdbool.h>

#include "base/random.h"

static double probability_at(const Luck *luck, size_t position) {
    return ((double)position + 0.5) / (double)luck->draw_count;
}

Luck *luck_new(Arena *arena, uint64_t seed, size_t draw_count) {
    Luck *luck = ARENA_NEW(arena, Luck);
    *luck = (Luck){arena, seed, draw_count, ARENA_ARRAY(arena, double, draw_count), {0}};
    for (size_t i = 0; i < draw_count; i++)
        luck->quantiles[i] = normal_quantile(probability_at(luck, i));
    return luck;
}

static const double *column(Luck *luck, LuckPurpose purpose, uint64_t index, bool gumbel) {
    uint64_t key = random_mix(random_mix(random_mix(luck->seed, purpose), index), gumbel);
    double *values = map_get(&luck->columns, key);
    if (values)
        return values;
    int *order = ARENA_ARRAY(luck->arena, int, luck->draw_count);
    for (size_t i = 0; i < luck->draw_count; i++)
        order[i] = (int)i;
    random_shuffle(&(Random){.seed = key}, order, luck->draw_count);
    values = ARENA_ARRAY(luck->arena, double, luck->draw_count);
    for (size_t i = 0; i < luck->draw_count; i++)
        values[i] = gumbel ? -log(-log(probability_at(luck, order[i]))) : luck->quantiles[order[i]];
    map_put(&luck->columns, luck->arena, key, values);
    return values;
}

const double *luck_normals(Luck *luck, LuckPurpose purpose, uint64_t index) {
    return column(luck, purpose, index, false);
}

const double *luck_gumbels(Luck *luck, LuckPurpose purpose, uint64_t index) {
    return column(luck, purpose, index, true);
}
