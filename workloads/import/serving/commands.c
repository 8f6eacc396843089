#include "workloads/import/serving/commands.h"

#include <ctype.h>
#include <string.h>

#include "base/files/path.h"
#include "base/json/yaml.h"

enum { MAX_FLAGS = 1000 };

static const struct {
    const char *words[3]; /* the first may end a path */
    Engine engine;
    ProgramRole role;
} programs[] = {
    {{"vllm", "serve"}, ENGINE_VLLM, PROGRAM_SERVER},
    {{"vllm.entrypoints.openai.api_server"}, ENGINE_VLLM, PROGRAM_SERVER},
    {{"vllm.entrypoints.api_server"}, ENGINE_VLLM, PROGRAM_SERVER},
    {{"vllm-router"}, ENGINE_VLLM, PROGRAM_ROUTER},
    {{"vllm", "bench", "serve"}, ENGINE_VLLM, PROGRAM_BENCHMARK},
    {{"benchmark_serving.py"}, ENGINE_VLLM, PROGRAM_BENCHMARK},
    {{"sglang.launch_server"}, ENGINE_SGLANG, PROGRAM_SERVER},
    {{"sglang", "serve"}, ENGINE_SGLANG, PROGRAM_SERVER},
    {{"sglang_router.launch_server"}, ENGINE_SGLANG, PROGRAM_SERVER},
    {{"sglang_router.launch_router"}, ENGINE_SGLANG, PROGRAM_ROUTER},
    {{"sglang.bench_serving"}, ENGINE_SGLANG, PROGRAM_BENCHMARK},
    {{"sglang.benchmark.serving"}, ENGINE_SGLANG, PROGRAM_BENCHMARK},
};

static const char *const vllm_aliases[][2] = {
    {"-tp", "--tensor-parallel-size"},
    {"-pp", "--pipeline-parallel-size"},
    {"-dp", "--data-parallel-size"},
    {"-dpn", "--data-parallel-rank"},
    {"-dpr", "--data-parallel-start-rank"},
    {"-ep", "--enable-expert-parallel"},
    {"-dcp", "--decode-context-parallel-size"},
    {"-pcp", "--prefill-context-parallel-size"},
    {"-q", "--quantization"},
    {"-r", "--node-rank"},
    {"-cc", "--compilation-config"},
    {"-ac", "--attention-config"},
    {"-sc", "--speculative-config"},
    {"-O", "--optimization-level"},
    {"--cuda-graph-sizes", "--max-cudagraph-capture-size"},
    {"--device-memory-utilization", "--gpu-memory-utilization"},
    {"--spec-method", "--speculative-config.method"},
    {"--spec-model", "--speculative-config.model"},
    {"--speculative-model", "--speculative-config.model"},
    {"--spec-tokens", "--speculative-config.num_speculative_tokens"},
    {"--num-speculative-tokens", "--speculative-config.num_speculative_tokens"},
    {"--num-redundant-experts", "--eplb-config.num_redundant_experts"},
    {"--attention-config.backend", "--attention-backend"},
    {0},
};

static const char *const sglang_aliases[][2] = {
    {"--tensor-parallel-size", "--tp-size"},
    {"--pipeline-parallel-size", "--pp-size"},
    {"--data-parallel-size", "--dp-size"},
    {"--expert-parallel-size", "--ep-size"},
    {"--attention-context-parallel-size", "--attn-cp-size"},
    {"--decode-context-parallel-size", "--dcp-size"},
    {"--moe-data-parallel-size", "--moe-dp-size"},
    {"--cuda-graph-bs-decode", "--cuda-graph-bs"},
    {"--enable-prefill-context-parallel", "--enable-prefill-cp"},
    {"--enable-dsa-prefill-context-parallel", "--enable-prefill-cp"},
    {"--enable-nsa-prefill-context-parallel", "--enable-prefill-cp"},
    {"--cuda-graph-max-bs-decode", "--cuda-graph-max-bs"},
    {0},
};

/* Both parsers take any start of a flag that no other has, and people write --tensor-parallel and
 * --mem-frac. These are the flags that are read, between spaces. */
static const char vllm_flags[] =
    "--tensor-parallel-size --pipeline-parallel-size --data-parallel-size --max-model-len "
    "--max-num-seqs --max-num-batched-tokens --gpu-memory-utilization --quantization "
    "--kv-cache-dtype --kv-cache-memory-bytes --block-size --enforce-eager "
    "--enable-expert-parallel "
    "--enable-prefix-caching --enable-chunked-prefill --async-scheduling --all2all-backend "
    "--speculative-config --disable-custom-all-reduce --cpu-offload-gb ";
static const char sglang_flags[] =
    "--tp-size --pp-size --dp-size --ep-size --attn-dp-size --attn-cp-size --dcp-size "
    "--tensor-parallel-size --pipeline-parallel-size --data-parallel-size --expert-parallel-size "
    "--model-path --quantization --context-length --mem-fraction-static --kv-cache-dtype "
    "--max-running-requests --max-prefill-tokens --max-total-tokens --page-size "
    "--chunked-prefill-size --disable-radix-cache --disable-overlap-schedule --enable-dp-attention "
    "--enable-mixed-chunk --enable-two-batch-overlap --moe-a2a-backend --speculative-algorithm "
    "--lora-paths --speculative-draft-model-path --speculative-num-steps "
    "--speculative-num-draft-tokens ";
static const char benchmark_flags[] = "--random-input-len --random-output-len --random-prefix-len "
                                      "--random-range-ratio --num-prompts --max-concurrency ";

static const char *completed(Arena *arena, const Launched *program, const char *name) {
    const char *flags = program->role == PROGRAM_BENCHMARK ? benchmark_flags
                        : program->engine == ENGINE_VLLM   ? vllm_flags
                                                           : sglang_flags;
    const char *found = program->role != PROGRAM_ROUTER && text_starts_with(name, "--") &&
                                strlen(name) >= strlen("--tp")
                            ? strstr(flags, name)
                            : NULL;
    return found ? arena_text(arena, found, strcspn(found, " ")) : name;
}

/* What follows a dot names a key inside the flag. */
static const char *full_name(Arena *arena, const Launched *program, const char *written) {
    const char *key = written + strcspn(written, ".");
    const char *name =
        completed(arena, program, arena_text(arena, written, (size_t)(key - written)));
    const char *const(*alias)[2] = program->engine == ENGINE_VLLM ? vllm_aliases : sglang_aliases;
    for (; **alias; alias++) {
        if (strcmp((*alias)[0], written) == 0)
            return (*alias)[1];
        if (strcmp((*alias)[0], name) == 0)
            return arena_printf(arena, "%s%s", (*alias)[1], key);
    }
    return arena_printf(arena, "%s%s", name, key);
}

/* vLLM takes underscores for dashes, --no-NAME, JSON, and --NAME.KEY for one key of that. */
static void put_flag(Arena *arena, Launched *program, const char *written, const cJSON *value) {
    char *name = arena_printf(arena, "%.120s", written);
    for (char *c = name; *c && *c != '.'; c++)
        if (*c == '_')
            *c = '-';
    if (cJSON_IsTrue(value) && text_starts_with(name, "--no-")) {
        name = arena_printf(arena, "-%s", name + strlen("--no"));
        value = json_adopt(arena, cJSON_CreateFalse());
    }
    cJSON *object;
    Error unread;
    if (cJSON_IsString(value) && value->valuestring[strspn(value->valuestring, " \n")] == '{' &&
        yaml_to_json(arena, value->valuestring, "", &object, &unread))
        value = object;
    if (cJSON_GetArraySize(program->flags) < MAX_FLAGS)
        json_set(program->flags, full_name(arena, program, name), value, &unread);
}

static bool is_flag(const char *word) {
    return word[0] == '-' && (word[1] == '-' || isalpha((unsigned char)word[1]));
}

static const char *value_of(ShellWord word, const char *text) {
    return word.doubt == SHELL_KNOWN || strchr(text, '$') ? text : PERHAPS_GIVEN;
}

static void read_flags(Arena *arena, Launched *program, ShellWords words, size_t first,
                       Launches *launches) {
    for (size_t i = first; i < words.count; i++) {
        ShellWord word = words.items[i];
        const char *equals = strchr(word.text, '='), *name = word.text, *text = NULL;
        if (!is_flag(word.text)) {
            bool is_model =
                program->role == PROGRAM_SERVER && !json_at(program->flags, "--model") &&
                (i == first || word.doubt == SHELL_KNOWN) && program->engine == ENGINE_VLLM;
            if (is_model)
                json_add_text(program->flags, "--model", "%s", value_of(word, word.text));
            else if (word.doubt > SHELL_UNSET && program->role == PROGRAM_SERVER)
                *LIST_PUSH(arena, &launches->notes) = arena_printf(
                    arena, "%.60s on line %d could hold any flags, and is taken as empty: %s.",
                    word.text, program->command->line, word.why);
            continue;
        }
        if (equals) {
            name = arena_text(arena, word.text, (size_t)(equals - word.text));
            text = value_of(word, equals + 1);
        } else if (i + 1 < words.count && !is_flag(words.items[i + 1].text)) {
            i++;
            text = value_of(words.items[i], words.items[i].text);
        }
        if (word.doubt == SHELL_PERHAPS)
            text = PERHAPS_GIVEN;
        put_flag(arena, program, name,
                 json_adopt(arena, text ? cJSON_CreateString(text) : cJSON_CreateTrue()));
    }
}

/* A comment, a lost backslash or a YAML list cuts a command short. What the author meant is read.
 */
static void read_loose_flags(Arena *arena, Launched *program, const ShellScript *script,
                             Launches *launches) {
    const ShellCommand *end = script->commands.items + script->commands.count;
    for (const ShellCommand *next = program->command + 1; next < end; next++) {
        size_t first = next->words.count > 1 && strcmp(next->words.items[0].text, "-") == 0;
        if (!is_flag(next->words.items[first].text))
            return;
        read_flags(arena, program, next->words, first, launches);
        *LIST_PUSH(arena, &launches->notes) = arena_printf(
            arena,
            "%.60s on line %d is read as a flag of the command above it. A shell would not pass it "
            "on: end each line of that command with a backslash, and put no comment inside it.",
            next->words.items[first].text, next->line);
    }
}

/* The command line's flags win over the file's. */
static bool read_config(Arena *arena, Launched *program, Error *err) {
    const char *path = json_text(program->flags, "--config");
    if (!*path || program->role != PROGRAM_SERVER)
        return true;
    const char *text = shell_file_text(program->command, path, PERHAPS_GIVEN);
    cJSON *config, *given = program->flags;
    if (!text && strchr(path, '$'))
        return BAD_INPUT(
            err, program->command->file, arena_printf(arena, "line %d", program->command->line),
            "the script does not settle which file --config names; write its path there");
    if (!text)
        return BAD_INPUT(
            err, program->command->file, arena_printf(arena, "line %d", program->command->line),
            "%.200s holds the server's settings, and is not found; put it beside the script", path);
    if (!yaml_to_json(arena, text, path, &config, err))
        return false;
    program->flags = json_new_object(arena);
    for (const cJSON *item = config->child; item && item->string; item = item->next)
        put_flag(arena, program, arena_printf(arena, "--%s", item->string), item);
    for (const cJSON *item = given->child; item; item = item->next)
        if (strcmp(item->string, "--config") != 0)
            json_add_copy(program->flags, item->string, item);
    return true;
}

/* The index of the word after the program's name; 0 when the command does not start it. */
static size_t after_name(ShellWords words, const char *const name[3]) {
    for (size_t first = 0; first < words.count; first++) {
        size_t length = 0;
        while (length < 3 && name[length] && first + length < words.count &&
               strcmp(path_name(words.items[first + length].text), name[length]) == 0)
            length++;
        if (length == 3 || !name[length])
            return first + length;
    }
    return 0;
}

/* vLLM's container image starts the server itself. */
static size_t after_image(ShellWords words) {
    bool runs = false;
    for (size_t i = 0; i < words.count; i++) {
        if (runs && text_starts_with(path_name(words.items[i].text), "vllm-openai"))
            return i + 1;
        runs |= strcmp(words.items[i].text, "run") == 0;
    }
    return 0;
}

/* `pkill -f sglang.launch_server` and `pip install vllm-router` start nothing. */
static bool starts_nothing(const Launched *program) {
    static const char *const others[] = {"pkill", "pgrep", "pip", "pip3", "which", "killall", NULL};
    return !program->flags->child || json_at(program->flags, "--help") ||
           name_index(path_name(program->command->words.items[0].text), others) >= 0;
}

bool launches_find(Arena *arena, const ShellScript *script, Launches *out, Error *err) {
    *out = (Launches){0};
    for (size_t i = 0; i < script->commands.count; i++) {
        Launched program = {.command = &script->commands.items[i]};
        size_t first = 0;
        for (size_t row = 0; row < COUNT_OF(programs) && first == 0; row++) {
            first = after_name(program.command->words, programs[row].words);
            program.engine = programs[row].engine;
            program.role = programs[row].role;
        }
        if (first == 0 && (first = after_image(program.command->words)) > 0)
            program = (Launched){program.command, ENGINE_VLLM, PROGRAM_SERVER, NULL};
        if (first == 0)
            continue;
        program.flags = json_new_object(arena);
        read_flags(arena, &program, program.command->words, first, out);
        read_loose_flags(arena, &program, script, out);
        if (starts_nothing(&program))
            continue;
        if (!read_config(arena, &program, err))
            return false;
        *LIST_PUSH(arena, &out->programs) = program;
    }
    return true;
}
