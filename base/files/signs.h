/* Whether a text has the signs of a tool's output. Its reader asks before it takes a file, and
 * known.h to name one that was given in the wrong place. */
#pragma once

#include <stdbool.h>

bool looks_like_nccl_log(const char *text);
bool looks_like_megatron_log(const char *text);
bool looks_like_torchtitan_log(const char *text);
/* Of vLLM or SGLang. */
bool looks_like_printed_benchmark(const char *text);

bool looks_like_slurm_conf(const char *text);
bool looks_like_slurm_yaml(const char *text);
bool looks_like_ibnetdiscover(const char *text);
bool looks_like_iblinkinfo(const char *text);
bool looks_like_astra_network(const char *text);
