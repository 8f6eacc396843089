/* The servers, routers and benchmarks among a script's commands, with their flags. */
#pragma once

#include "base/json/json.h"
#include "workloads/import/shell/shell.h"

typedef enum { ENGINE_VLLM, ENGINE_SGLANG } Engine;
typedef enum { PROGRAM_SERVER, PROGRAM_ROUTER, PROGRAM_BENCHMARK } ProgramRole;

/* vLLM's default for the tokens of a batch under DeepEP's low-latency mode. */
enum { VLLM_LOW_LATENCY_TOKENS = 256 };

/* The value of a flag that may or may not be given. */
#define PERHAPS_GIVEN "$?"

typedef struct {
    const ShellCommand *command;
    Engine engine;
    ProgramRole role;
    /* From each flag's full name, with its dashes, to text, to true or false for a switch, or to an
     * object for JSON and for --flag.key. A value that the script does not settle holds a '$'. */
    cJSON *flags;
} Launched;

typedef struct {
    LIST(Launched) programs;
    TextList notes; /* of words that could be any flags */
} Launches;

/* Follows --config to its YAML. Bad input when that cannot be read. */
bool launches_find(Arena *arena, const ShellScript *script, Launches *out, Error *err);
