/* Megatron-LM's arguments while they are written: megatron/training/arguments.py. */
#pragma once

#include "analysis/export/launch.h"

/* One line of a bash array. */
void script_add_flags(Text *script, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The same for a flag whose value needs quotes. */
void script_add_quoted(Text *script, const char *flag, const char *value);

/* model.c. A hybrid stack gives the pipeline's cuts with its layers. */
bool megatron_writes_hybrid(const Model *model);
void megatron_write_model(const Training *training, Text *script);
/* Lists each dimension that the script's model has otherwise. */
void megatron_compare_models(Launch *launch, const Text *script);
