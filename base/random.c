#include "base/random.h"

#include <math.h>
#include <string.h>

uint64_t random_mix_bytes(uint64_t key, const void *bytes, size_t length) {
    for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + at,
               length - at < sizeof word ? length - at : sizeof word);
        key = random_mix(key, word);
    }
    return random_mix(key, length);
}

uint64_t random_mix_text(uint64_t key, const char *text) {
    return random_mix_bytes(key, text, strlen(text));
}

/* Abramowitz and Stegun 26.2.23, refined by one Halley step to about 1e-9. */
double normal_quantile(double probability) {
    double tail = fmin(probability, 1 - probability);
    double t = sqrt(-2 * log(tail));
    double x = (2.515517 + t * (0.802853 + t * 0.010328)) /
                   (1 + t * (1.432788 + t * (0.189269 + t * 0.001308))) -
               t;
    double step = (0.5 * erfc(-x * M_SQRT1_2) - tail) * sqrt(2 * M_PI) * exp(x * x / 2);
    x -= step / (1 + x * step / 2);
    return probability < 0.5 ? x : -x;
}

double random_unit(Random *random) {
    return random_unit_of(random_mix(random->seed, random->drawn++));
}

double random_exponential(Random *random, double mean) {
    return -mean * log(random_unit(random));
}

uint64_t random_below(Random *random, uint64_t bound) {
    return random_mix(random->seed, random->drawn++) % bound;
}

void random_shuffle(Random *random, int *items, size_t count) {
    for (size_t left = count; left > 1; left--) {
        size_t pick = random_below(random, left);
        int item = items[pick];
        items[pick] = items[left - 1];
        items[left - 1] = item;
    }
}
