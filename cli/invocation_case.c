/* The Case that a command's shared flags describe. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/files/known.h"
#include "base/files/text.h"
#include "base/json/presets.h"
#include "cli/command.h"
#include "platforms/platform.h"

static bool read_json_flag(const Invocation *invocation, const char *name, FileUse use, Source *out,
                           Error *err) {
    const char *path = flag_value(invocation, name);
    cJSON *json;
    if (!path)
        return true;
    if (!file_suits_as_json(path, use, err) || !json_read(invocation->arena, path, &json, err))
        return false;
    *out = (Source){.json = json, .file = path};
    return cJSON_IsObject(json) || BAD_SOURCE(err, *out, "must hold a JSON object, in braces");
}

static bool read_seed(const Invocation *invocation, uint64_t *seed, Error *err) {
    const char *text = flag_value(invocation, "--seed");
    errno = 0;
    *seed = text ? strtoull(text, NULL, 10) : 1;
    if (text && (errno != 0 || text[strspn(text, "0123456789")]))
        return BAD_INPUT(err, NULL, "--seed",
                         "\"%.60s\" will not do; write a whole number from 0 up", text);
    return true;
}

static bool read_switches(const Invocation *invocation, Case *c, Error *err) {
    const char *detail = flag_value(invocation, "--detail");
    c->detail_rank = detail && names_match(detail, "rank");
    if (detail && !c->detail_rank)
        return BAD_INPUT(err, NULL, "--detail",
                         "\"%.60s\" is unknown; write --detail rank, or leave it out", detail);
    c->ignore_memory = flag_value(invocation, "--ignore-memory") != NULL;
    bool has_timeline = invocation->command && (invocation->command->shared_flags & FLAGS_TIMELINE);
    c->timeline =
        flag_value(invocation, "--timeline") || (has_timeline && flag_value(invocation, "--html"));
    GpuCounts counts = {0};
    if (flag_value(invocation, "--gpus") && !flag_gpu_counts(invocation, &counts, err))
        return false;
    c->gpus = counts.count == 1 ? counts.items[0] : 0;
    return read_seed(invocation, &c->seed, err);
}

/* A path on the command line starts from the current folder, not from the file that it changes. */
static bool apply_setting(Arena *arena, Case *c, const char *setting, Error *err) {
    const char *equals = strchr(setting, '=');
    if (!equals || equals == setting || !equals[1])
        return BAD_INPUT(err, NULL, "--set",
                         "\"%.200s\" is not KEY=VALUE; write it as in --set "
                         "workload.parallel.tp=4",
                         setting);
    const char *key = text_trimmed(arena, arena_text(arena, setting, (size_t)(equals - setting)));
    const char *value = equals + 1;
    if (strpbrk(value, "./") && path_exists(value))
        value = path_absolute(arena, value);
    return case_set(arena, c, key, value, err);
}

static bool apply_prices(const Invocation *invocation, Case *c, Error *err) {
    Arena *arena = invocation->arena;
    const char *path = flag_value(invocation, "--prices");
    if (!path)
        return true;
    const cJSON *own = json_given(c->platform.json, "prices");
    if (cJSON_IsString(own) || json_given(own, "base"))
        return BAD_INPUT(err, c->platform.file, "prices",
                         "names a price list, and so does --prices; leave one out");
    cJSON *name = json_adopt(arena, cJSON_CreateString(path_absolute(arena, path)));
    return case_set_json(arena, c, "platform.prices.base", name, err);
}

static bool read_platform(Arena *arena, const char *argument, Source *out, Error *err) {
    if (argument[0] != '{' || path_exists(argument))
        return platform_source(arena, argument, out, err);
    cJSON *written;
    return json_parse(arena, argument, "platform", &written, err) &&
           preset_resolve(arena, "platforms", (Source){.json = written}, out, err);
}

static bool complete_case(const Invocation *invocation, const char *platform, Case *c, Error *err) {
    if (!read_switches(invocation, c, err) ||
        (platform && !read_platform(invocation->arena, platform, &c->platform, err)) ||
        (platform && !apply_prices(invocation, c, err)) ||
        !read_json_flag(invocation, "--scenario", FOR_SCENARIO, &c->scenario, err) ||
        !read_json_flag(invocation, "--calibration", FOR_CALIBRATION, &c->calibration, err))
        return false;
    TextList settings = flag_values(invocation, "--set");
    for (size_t i = 0; i < settings.count; i++)
        if (!apply_setting(invocation->arena, c, settings.items[i], err))
            return false;
    return true;
}

bool invocation_case(const Invocation *invocation, const char *workload, const char *platform,
                     Case *out, Error *err) {
    *out = (Case){0};
    return case_load_workload(invocation->arena, out, workload, err) &&
           complete_case(invocation, platform, out, err);
}

bool invocation_case_from(const Invocation *invocation, Source workload, const char *platform,
                          Case *out, Error *err) {
    *out = (Case){.workload = workload};
    return complete_case(invocation, platform, out, err);
}

bool invocation_single_case(const Invocation *invocation, Case *out, Error *err) {
    const char *platform = flag_value(invocation, "--platform");
    GpuCounts counts;
    if (!platform)
        return BAD_INPUT(err, NULL, "--platform",
                         "is missing; name a file or one of `prerun list "
                         "platforms`, as in --platform dgx-h100");
    if (!flag_gpu_counts(invocation, &counts, err))
        return false;
    if (counts.count != 1)
        return BAD_INPUT(err, NULL, "--gpus",
                         "this command takes one count; `prerun scale` takes several");
    return invocation_case(invocation, invocation->arguments.items[0], platform, out, err);
}

bool invocation_run(const Invocation *invocation, const Case *c, cJSON **result, Error *err) {
    CaseResult outcome;
    if (!runner_run_case(&invocation->runner, invocation->arena, c, &outcome, err))
        return false;
    *result = json_clone(invocation->arena, outcome.run->json);
    return true;
}
