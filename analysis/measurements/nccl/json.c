/* The keys are those of src/util.cu in nccl-tests. */
#include "analysis/measurements/nccl/json.h"

#include <math.h>
#include <string.h>

#include "analysis/measurements/nccl/ranks.h"
#include "base/files/path.h"
#include "base/json/json.h"

bool nccl_json_recognise(const char *text) {
    return text[strspn(text, " \t\n")] == '{' && strstr(text, "\"nccl_version\"") &&
           strstr(text, "\"args\"");
}

/* Text from the file must not start a line of its own. */
static void add_words(Text *log, const char *words) {
    text_printf(log, " %.*s", (int)strcspn(words, "\n"), words);
}

static void add_preamble(Text *log, const cJSON *run) {
    text_add(log, "Collective test starting:");
    add_words(log, path_name(json_text(run, "args.0")));
    text_printf(log, "\nnThread 1 agg iters: %g\n",
                json_given_number(run, "config.aggregated_iterations"));
    if (names_match(json_text(run, "config.blocking_collectives"), "true"))
        text_add(log, "Blocking Enabled:\n");
    const cJSON *variable;
    cJSON_ArrayForEach (variable, json_at(run, "env")) {
        const char *name = cJSON_IsString(variable) ? variable->valuestring : "";
        size_t length = strcspn(name, "=\n");
        if (text_starts_with(name, "NCCL_") && name[length] == '=') {
            text_printf(log, "%.*s set by environment to", (int)length, name);
            add_words(log, name + length + 1);
            text_add(log, "\n");
        }
    }
}

/* Only the first rank of each process is listed. Its others are on the same host. */
static bool add_ranks(Text *log, const char *path, const cJSON *run, Error *err) {
    const cJSON *processes = json_at(run, "config.devices"), *process;
    double each =
        fmax(json_given_number(run, "config.nthreads") * json_given_number(run, "config.ngpus"), 1);
    if (each * cJSON_GetArraySize(processes) > MAX_LISTED_RANKS)
        return BAD_INPUT(err, path, "config", "is past the limit of %d ranks", MAX_LISTED_RANKS);
    cJSON_ArrayForEach (process, processes)
        for (int i = 0; i < each; i++) {
            const char *host = json_text(process, "hostname"),
                       *bus = json_text(process, "device_hex");
            text_printf(log, "Rank %.9g Group %.9g Pid 0 on %.*s device %.9g [%.*s]",
                        json_given_number(process, "rank") + i, json_given_number(process, "group"),
                        (int)fmin(strcspn(host, " \n"), 255), host,
                        json_given_number(process, "device") + i,
                        (int)fmin(strcspn(bus, " \n"), 32), bus);
            if (process == processes->child && i == 0)
                add_words(log, json_text(process, "device_info"));
            text_add(log, "\n");
        }
    return true;
}

static void add_half(Text *log, const cJSON *half, const char *time_key) {
    text_printf(log, " %.17g %.17g %.17g %s", json_given_number(half, time_key),
                json_given_number(half, "alg_bw"), json_given_number(half, "bus_bw"),
                isnan(json_given_number(half, "nwrong")) ? "N/A" : "0");
}

static void add_table(Text *log, const cJSON *results) {
    bool is_cpu_time = json_at(results, "0.in_place.cpu_time") != NULL;
    const char *heading = is_cpu_time ? "cputime" : "time",
               *key = is_cpu_time ? "cpu_time" : "time";
    text_printf(log, "size count type redop root %s algbw busbw #wrong %s algbw busbw #wrong\n",
                heading, heading);
    const cJSON *row;
    cJSON_ArrayForEach (row, results) {
        const cJSON *in_place = json_at(row, "in_place"), *apart = json_at(row, "out_of_place");
        text_printf(log, "%.17g 0", json_given_number(row, "size"));
        add_words(log, json_text(row, "type"));
        add_words(log, json_text(row, "redop"));
        add_words(log, json_text(row, "root"));
        add_half(log, cJSON_IsObject(apart) ? apart : in_place, key);
        add_half(log, in_place, key);
        text_add(log, "\n");
    }
}

bool nccl_json_as_printed(Arena *arena, const char *path, char **text, Error *err) {
    cJSON *run;
    if (!json_parse(arena, *text, path, &run, err))
        return false;
    Text log = {.arena = arena};
    add_preamble(&log, run);
    if (!add_ranks(&log, path, run, err))
        return false;
    add_table(&log, json_at(run, "results"));
    *text = log.chars;
    return true;
}
