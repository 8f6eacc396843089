/* NeMo-Aligner's methods, whose configs look like those of plain training. */
#pragma once

#include "workloads/import/draft.h"

/* Counts the sequences of a batch of pairs, and warns of what a method does beside the step. */
void nemo_read_alignment(Draft *draft);
