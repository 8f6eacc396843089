/* The settings that a NeMo config takes from files that prerun does not read. */
#pragma once

#include "workloads/import/draft.h"

/* If Hydra's `defaults` or a checkpoint stand behind the file, asks for the main keys that it
 * leaves to them. Returns whether they do. */
bool nemo_ask_for_inherited(Draft *draft);
