/* Flags and defaults: vllm/benchmarks/serve.py and datasets.py, and SGLang's bench_serving.py. */
#include <math.h>
#include <string.h>

#include "workloads/import/serving/server.h"

/* vLLM draws lengths within the ratio on both sides, and SGLang from that share of the length up.
 */
static void write_lengths(Draft *draft, Engine engine, const char *key, double length,
                          double ratio) {
    double least = fmax(floor(length * (engine == ENGINE_VLLM ? 1 - ratio : ratio)), 1);
    double most = engine == ENGINE_VLLM ? ceil(length * (1 + ratio)) : length;
    if (least == most) {
        draft_number(draft, key, most);
        return;
    }
    draft_number(draft, arena_printf(draft->arena, "%s.min", key), least);
    draft_number(draft, arena_printf(draft->arena, "%s.max", key), most);
}

/* Returns the most tokens of an answer; 0 when the dataset decides. */
static double read_lengths(Draft *draft, Engine engine) {
    const char *input = "requests.input_tokens", *output = "requests.output_tokens";
    const char *dataset =
        setting_text(draft, "--dataset-name", engine == ENGINE_VLLM ? "random" : "sharegpt");
    if (!names_match(dataset, "random") && !names_match(dataset, "random-ids")) {
        draft_need(draft, input);
        draft_need(draft, output);
        return 0;
    }
    setting_rename(draft, "--input-len", "--random-input-len");
    setting_rename(draft, "--output-len", "--random-output-len");
    const char *flag = "--random-range-ratio";
    double ratio = setting_is_open(draft, flag, input) ? 0 : setting_number(draft, flag, 0);
    if (ratio < 0 || ratio > 1)
        draft_refuse(draft, flag, "give a share from 0 to 1");
    if (ratio == 1 && engine == ENGINE_VLLM) /* earlier releases had SGLang's rule */
        ratio = 0;
    double prompt = server_count(draft, "--random-input-len", input);
    double answer = server_count(draft, "--random-output-len", output);
    double prefix = setting_is_open(draft, "--random-prefix-len", input)
                        ? 0
                        : setting_count(draft, "--random-prefix-len", 0, 0);
    write_lengths(draft, engine, input, (prompt > 0 ? prompt : 1024) + prefix, ratio);
    if (answer == 0)
        answer = engine == ENGINE_VLLM ? 128 : 1024;
    write_lengths(draft, engine, output, answer, ratio);
    if (prefix > 0)
        draft_number(draft, "requests.shared_prefix_tokens", prefix);
    return answer;
}

/* A workload has a rate or a number of clients, and a benchmark may have both. By Little's law,
 * the clients bind once the rate times a request's life reaches them. */
static bool is_bound_by_rate(const Draft *draft, double answer_tokens) {
    const double guessed_token_s = 0.02, guessed_tokens = 256;
    double life_s = guessed_token_s * (answer_tokens > 0 ? answer_tokens : guessed_tokens);
    return !json_given(draft->settings, "--max-concurrency") ||
           json_given_number(draft->settings, "--request-rate") * life_s <
               json_given_number(draft->settings, "--max-concurrency");
}

void benchmark_read(Draft *draft, Engine engine) {
    double answer_tokens = read_lengths(draft, engine);
    double count = server_count(draft, "--num-prompts", "requests.count");
    draft_number(draft, "requests.count", count > 0 ? count : 1000);
    if (names_match(json_text(draft->settings, "--request-rate"), "inf"))
        setting_take(draft, "--request-rate");
    if (is_bound_by_rate(draft, answer_tokens))
        server_carry_number(draft, "--request-rate", "requests.rate_per_s");
    else
        server_carry_count(draft, "--max-concurrency", "requests.concurrency");
    static const Caveat caveats[] = {
        {"--request-rate", NULL, "each client sends its next request at once"},
        {"--max-concurrency", NULL, "the rate is taken to keep fewer requests than that in flight"},
        {"--ramp-up-strategy", NULL, "set workload.requests.rate_per_s to the rate that matters"},
        {"--burstiness", "1", "set workload.requests.burstiness to one over its square root"}};
    settings_warn(draft, caveats, COUNT_OF(caveats));
}
