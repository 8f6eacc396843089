/* Numbers names in the order first seen. Empty when zeroed. */
#pragma once

#include "base/map.h"
#include "base/text.h"

typedef struct {
    TextList names;
    Map numbers;
} NameTable;

/* -1 for a name that was not added. */
int name_table_find(const NameTable *table, const char *name);
/* The name's number, new or not; the name is not copied. */
int name_table_add(NameTable *table, Arena *arena, const char *name);
