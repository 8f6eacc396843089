#include "platforms/import/name_table.h"

#include <string.h>

#include "base/random.h"

/* The key under which the name is, or would be. */
static uint64_t key_of(const NameTable *table, const char *name) {
    uint64_t key = random_mix_text(0, name);
    for (const int *number; (number = map_get(&table->numbers, key)); key++)
        if (strcmp(table->names.items[*number], name) == 0)
            break;
    return key;
}

int name_table_find(const NameTable *table, const char *name) {
    const int *number = map_get(&table->numbers, key_of(table, name));
    return number ? *number : -1;
}

int name_table_add(NameTable *table, Arena *arena, const char *name) {
    uint64_t key = key_of(table, name);
    int *number = map_get(&table->numbers, key);
    if (!number) {
        number = ARENA_NEW(arena, int);
        *number = (int)table->names.count;
        *LIST_PUSH(arena, &table->names) = name;
        map_put(&table->numbers, arena, key, number);
    }
    return *number;
}
