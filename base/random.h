/* Seeded random numbers. Simulations key each draw by what it is for, never by event order. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Folds one more value into a key (the SplitMix64 finaliser); also serves as a hash. */
static inline uint64_t random_mix(uint64_t key, uint64_t value) {
    uint64_t bits = (key ^ (key >> 29)) * 0xd1342543de82ef95U + (value + 1) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

uint64_t random_mix_bytes(uint64_t key, const void *bytes, size_t length);
uint64_t random_mix_text(uint64_t key, const char *text);

/* The draw that a mixed key stands for, strictly between 0 and 1; it rises with the key. */
static inline double random_unit_of(uint64_t key) {
    return ((double)(key >> 12) + 0.5) * 0x1p-52;
}

/* The standard normal value below which lies the given probability. */
double normal_quantile(double probability);

/* A sequence of draws: `Random random = {seed}`. */
typedef struct {
    uint64_t seed;
    uint64_t drawn;
} Random;

double random_unit(Random *random);
double random_exponential(Random *random, double mean);
uint64_t random_below(Random *random, uint64_t bound);
void random_shuffle(Random *random, int *items, size_t count);
