/* One server's flags as a serving workload. The draft's settings are the flags of a Launched. */
#pragma once

#include "workloads/import/serving/commands.h"
#include "workloads/import/settings.h"

typedef struct {
    Draft draft;
    const ShellCommand *command;
    const cJSON *stated_model; /* in a comment of the script; may be NULL */
    double replicas;           /* that this one server runs */
    bool only_prefills;
} Server;

void vllm_read_server(Server *server);
void sglang_read_server(Server *server);
/* load.c: a benchmark's flags as "requests". */
void benchmark_read(Draft *draft, Engine engine);

/* server.c: what the two engines share. */

/* Whether a switch is on. If the script does not settle that, `key` is asked for. */
bool server_switch(Draft *draft, const char *flag, const char *key);
/* A count, which may end in a unit such as k; 0 when it is absent, or `key` is asked for.
 */
double server_count(Draft *draft, const char *flag, const char *key);
/* Copies such a count, or any number, to the key. */
void server_carry_count(Draft *draft, const char *flag, const char *key);
void server_carry_number(Draft *draft, const char *flag, const char *key);

/* The model that a flag names, by a folder or by its name on the Hub, goes to `key`. */
void server_read_model(Server *server, const char *flag, const char *key);
/* --dtype, --quantization and --kv-cache-dtype, after the model. */
void server_read_precisions(Server *server);
/* The served model's routed experts; -1 while it is not known. */
int server_experts(const Server *server);

/* Either engine turns CUDA graphs off under DeepEP's high-throughput mode. */
void server_write_dispatch(Server *server, const char *mode);
void server_write_layout(Draft *draft, double tp, double pp, double ep, double stage_gpus);
/* A router's or a server's name for a policy. */
void server_write_routing(Draft *draft, const char *policy);
void server_write_speculation(Server *server, double tokens, const char *method,
                              const char *model_flag);
