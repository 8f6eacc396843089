/* Slurm's switches or blocks, from either of its files. They have no rates and no cable counts:
 * each switch gets the uplinks that the platform's oversubscription gives it. */
#pragma once

#include "platforms/import/import.h"

typedef struct SlurmTree SlurmTree;

/* A switch or a block as written. */
typedef struct {
    const char *where;
    const char *name;
    bool is_block;
    TextList nodes, children; /* host lists, such as "gpu[1-4],login" */
} SlurmEntry;

SlurmTree *slurm_tree_new(Import *import);
bool slurm_tree_add(SlurmTree *tree, SlurmEntry entry, Error *err);
/* Makes it the import's network. */
bool slurm_tree_finish(SlurmTree *tree, Error *err);

/* Always false. `shape` is "ring" or "torus". */
bool slurm_refuse_switchless(const Import *import, const char *where, const char *shape,
                             Error *err);
