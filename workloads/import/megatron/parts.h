/* The files that read Megatron-LM's arguments. Names and defaults: megatron/training/arguments.py
 * and megatron/core/transformer/transformer_config.py in NVIDIA's Megatron-LM. */
#pragma once

#include "workloads/import/scripts/arguments.h"
#include "workloads/import/scripts/flags.h"

extern const Framework megatron_program; /* program.c */
/* unread.c: refuses, or warns of, what a workload cannot say. */
void megatron_check_limits(Draft *draft);

void megatron_read_step(Draft *draft, const Arguments *arguments);  /* megatron.c */
void megatron_read_parallelism(Draft *draft);                       /* parallel.c */
void megatron_read_model(Draft *draft, const Arguments *arguments); /* model.c */
/* parallel.c: the layers of each of a pipeline's chunks, in the model's order. */
void megatron_read_chunks(Draft *draft, const char *flag, const int *layers, int count);
/* mixers.c, once the hidden size is known. `script` is the pretrain_*.py, or "". */
void megatron_read_mixers(Draft *draft, const char *script);
/* mixers.c: whether a pattern gives the layers, and so their number. */
bool megatron_is_hybrid(const Draft *draft);

/* deepspeed_fork.c: Megatron-DeepSpeed. The first gives its flags Megatron-LM's names and writes
 * out its defaults, and is false for any other arguments. The second comes after all the rest. */
bool megatron_translate_fork(Draft *draft);
void megatron_read_engine(Draft *draft, const Arguments *arguments);

/* patterns.c. A list in Python such as [0]*3+[1]*58 as the letters that its 0s and 1s stand for,
 * and a layout such as Et*3|(tt|)*29,m|L without its repeats. NULL when they cannot be read. */
const char *megatron_layer_list(Arena *arena, const char *list, const char letters[2]);
const char *megatron_layout(Arena *arena, const char *layout);
