/* Tells the traffic, before a job starts, of every collective that its units will run. */
#pragma once

#include "sim/engine/engine.h"

/* The job must have no driver. */
void foresee_collectives(const Job *job, const Folding *folding, const Crew *crew);
