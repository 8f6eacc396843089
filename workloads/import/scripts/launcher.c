#include "workloads/import/scripts/launcher.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/files/path.h"
#include "workloads/import/scripts/arguments.h"

static double plain_count(ShellWord word) {
    bool is_plain = word.text && word.doubt == SHELL_KNOWN && strlen(word.text) < 7 &&
                    !word.text[strspn(word.text, "0123456789")];
    return is_plain ? strtod(word.text, NULL) : 0;
}

/* 0 when the flag's value is no plain count; -1 when there is no such flag. */
static double flag_count(Arena *arena, ShellWords words, const char *flags) {
    double count = -1;
    for (size_t i = 0; i + 1 < words.count; i++) {
        ShellWord word = words.items[i];
        size_t length = strcspn(word.text, "=");
        if (!name_is_among(arena_text(arena, word.text, length), flags))
            continue;
        word.text += length;
        count = plain_count(*word.text++ ? word : words.items[i + 1]);
    }
    return count;
}

static bool has_program(ShellWords words, const char *names) {
    for (size_t i = 0; i < words.count; i++)
        if (name_is_among(path_name(words.items[i].text), names))
            return true;
    return false;
}

double launcher_tasks(const ShellCommand *command) {
    return command ? plain_count(shell_environment(command, "SLURM_STEP_NUM_TASKS")) : 0;
}

/* torchrun takes one node unless told otherwise, and deepspeed all those of its host file. Each
 * rank that mpirun or srun starts by itself has a GPU. */
static double launched_gpus(Arena *arena, const ShellCommand *command, ShellWords words) {
    if (has_program(words, "accelerate"))
        return flag_count(arena, words, "--num?processes");
    if (has_program(words, "deepspeed"))
        return fmax(flag_count(arena, words, "--num?gpus"), 0) *
               fmax(flag_count(arena, words, "--num?nodes"), 0);
    double each = flag_count(arena, words, "--nproc?per?node");
    if (each >= 0 || has_program(words, "torchrun torch.distributed.*"))
        return fmax(each, 0) * fabs(flag_count(arena, words, "--nnodes"));
    if (has_program(words, "mpirun mpiexec"))
        return flag_count(arena, words, "-np --np -n");
    return words.count > 0 ? launcher_tasks(command) : 0;
}

static const char slow_network[] =
    "nodes really talk over TCP, so set platform.nic_bandwidth to what that reaches";
static const char own_choice[] = "collectives are taken to run as NCCL would choose";
static const char other_kernel[] = "attention is taken to run on the usual kernel";
static const char much_slower[] = "the real job is much slower";
static const char not_compiled[] = "the real job is not compiled";

/* From the manuals of NCCL, CUDA, PyTorch, Transformer Engine and vLLM. */
static const struct {
    const char *name, *values; /* globs for those that change something */
    const char *words;
} variables[] = {
    {"NCCL_IB_DISABLE", "1", slow_network},
    {"NCCL_NET", "[Ss]ocket", slow_network},
    {"NCCL_NET_GDR_LEVEL", "0 LOC", "traffic between nodes really passes through host memory"},
    {"NCCL_P2P_DISABLE", "1", "traffic inside a node really passes through host memory"},
    {"NCCL_P2P_LEVEL", "0 LOC", "traffic inside a node really passes through host memory"},
    {"NCCL_ALGO", "?*", own_choice},
    {"NCCL_PROTO", "?*", own_choice},
    {"NCCL_NVLS_ENABLE", "0", own_choice},
    {"NCCL_MAX_NCHANNELS", "?*", own_choice},
    {"NCCL_MAX_CTAS", "?*", own_choice},
    {"NCCL_COLLNET_ENABLE", "1", "set platform.sharp"},
    {"CUDA_LAUNCH_BLOCKING", "1", much_slower},
    {"PYTORCH_NO_CUDA_MEMORY_CACHING", "1", much_slower},
    {"TORCH_COMPILE_DISABLE", "1", not_compiled},
    {"TORCHDYNAMO_DISABLE", "1", not_compiled},
    {"NVTE_FLASH_ATTN", "0", other_kernel},
    {"NVTE_FUSED_ATTN", "0", other_kernel},
    {"VLLM_ATTENTION_BACKEND", "!FLASH_ATTN ?*", other_kernel},
    {"VLLM_USE_V1", "0", "the engine is taken to be V1"},
};

void launcher_note_environment(const ShellCommand *command, cJSON *assumed) {
    for (size_t i = 0; command && i < COUNT_OF(variables); i++) {
        const char *value = shell_environment(command, variables[i].name).text;
        if (value && name_is_among(value, variables[i].values))
            json_append_text(assumed, "%s=%.60s is not simulated: %s.", variables[i].name, value,
                             variables[i].words);
    }
}

void launcher_read(Arena *arena, const ShellCommand *command, ShellWords launcher,
                   cJSON *imported) {
    double gpus = launched_gpus(arena, command, launcher);
    if (gpus > 0)
        json_put_number(imported, "gpus", gpus);
    launcher_note_environment(command, json_member(imported, "assumed"));
}
