/* What a SimGrid file has besides compute nodes and their network. */
#pragma once

#include "platforms/import/name_table.h"
#include "platforms/import/simgrid/elements.h"

/* Whether a host or a cluster stores, schedules or lets users in, and so gets no rank. */
bool is_service_host(const xmlNode *element, const char *name);

/* Removes the routes from a host to itself, and the links that only they cross. */
void drop_loopbacks(Arena *arena, xmlNode *root);

/* The links that the file's routes cross, other than those to or from these hosts. */
NameTable links_between_others(Arena *arena, const xmlNode *root, const NameTable *hosts);
