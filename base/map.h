/* A hash table from 64-bit keys to pointers, empty when zeroed. For longer keys, hash them with
 * random_mix_bytes first. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

typedef struct {
    uint64_t key;
    void *value;
} MapEntry;

typedef struct {
    MapEntry *entries;
    size_t count;
    size_t capacity;
} Map;

/* NULL when the key is absent. */
void *map_get(const Map *map, uint64_t key);
/* The value must not be NULL. */
void map_put(Map *map, Arena *arena, uint64_t key, void *value);
