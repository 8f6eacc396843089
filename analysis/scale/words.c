#include "analysis/scale/words.h"

#include "base/units.h"

const char *metric_words(Arena *arena, const Metric *metric, double value) {
    if (metric->is_rate)
        return arena_printf(arena, "%s tokens/s", quantity_text(arena, QUANTITY_COUNT, value));
    return quantity_text(arena, QUANTITY_DURATION, value);
}

const char *band_words(Arena *arena, const Metric *metric, Band band) {
    return arena_printf(arena, "%s to %s", metric_words(arena, metric, band.low),
                        metric_words(arena, metric, band.high));
}

const char *excess_words(Arena *arena, int input, double excess) {
    if (input == INPUT_SLOW_GPU)
        return arena_printf(arena, "taking %.2f times as long as the rest", 1 + excess);
    if (inputs[input].is_speed)
        return arena_printf(arena, "at %.0f%% of the expected", 100 / (1 + excess));
    return arena_printf(arena, "at %.1f times the expected", 1 + excess);
}

const char *reach_words(Reach reach) {
    static const char *const words[] = {"the links inside a node", "the network",
                                        "the spine switches", "the core switches",
                                        "the links between sites"};
    return words[reach];
}
