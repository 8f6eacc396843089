#include "base/map.h"

static MapEntry *entry_for(const Map *map, uint64_t key) {
    size_t mask = map->capacity - 1;
    size_t at = (size_t)(((key ^ (key >> 32)) * 0x9e3779b97f4a7c15U) >> 32) & mask;
    while (map->entries[at].value && map->entries[at].key != key)
        at = (at + 1) & mask;
    return &map->entries[at];
}

void *map_get(const Map *map, uint64_t key) {
    return map->capacity ? entry_for(map, key)->value : NULL;
}

static void grow(Map *map, Arena *arena) {
    Map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 8;
    map->entries = ARENA_ARRAY(arena, MapEntry, map->capacity);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].value)
            *entry_for(map, old.entries[i].key) = old.entries[i];
}

void map_put(Map *map, Arena *arena, uint64_t key, void *value) {
    if (2 * (map->count + 1) > map->capacity)
        grow(map, arena);
    MapEntry *entry = entry_for(map, key);
    map->count += !entry->value;
    *entry = (MapEntry){.key = key, .value = value};
}
