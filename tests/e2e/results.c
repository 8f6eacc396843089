/* Real results against schemas/results/, and the reports' look-ups against the same schemas. This
 * program is linked with --wrap on the three look-ups of base/json/json.h. */
#include <stdio.h>
#include <string.h>

#include "base/map.h"
#include "cli/command.h"
#include "reports/render.h"
#include "run/result.h"
#include "tests/support/check.h"
#include "tests/support/paths.h"
#include "tests/support/program.h"
#include "tests/support/reference/results/keys.h"
#include "tests/support/schema_check.h"

#define JOB "qwen3-4b --set workload.model.layers=4 --set workload.global_batch=16 "
#define CHAT                                                                                       \
    "llama3-8b-chat --set workload.model.layers=2 --set workload.requests.count=12 --set "         \
    "workload.requests.output_tokens=8 "
#define H100 "--platform dgx-h100 "
#define TRACES "tests/fixtures/traces/"

/* Between them, these give every key of the schemas. `ask` is prerun with --json, and $S a folder.
 */
static const struct {
    const char *schema;
    const char *line;
} examples[] = {
    {"run", "ask run " JOB H100 "--gpus 32 --set workload.parallel.pp=2 --set "
            "workload.train_tokens=1B --scenario examples/bad-day.json"},
    {"run", "ask run examples/advise/mixed-gpus.json --platform examples/advise/mixed-node.json "
            "--gpus 8 --set workload.batch_split=weighted"},
    {"run", "ask run llama3-8b --platform examples/advise/mixed-node.json --gpus 8 --set "
            "workload.seq_len=24576"},
    {"run", "ask run " JOB H100 "--gpus 1 --set workload.lora.rank=8"},
    {"run",
     "ask run " JOB H100 "--gpus 1 --set workload.optimizer=muon --set workload.mtp_layers=1"},
    {"run", "ask run " CHAT H100 "--gpus 2 --set workload.prefill_pool.share=0.5"},
    {"run", "ask run " CHAT H100 "--gpus 1 --set workload.requests.rate_per_s=1e5"},
    {"run", "ask run examples/resnet50.json --platform tests/fixtures/platforms/cluster.xml --set "
            "platform.device=h100-80gb --gpus 4"},
    {"run", "ask run examples/rail-all-reduce.json " H100 "--gpus 16"},
    {"run", "ask run examples/ddp-trace " H100 "--gpus 2"},
    {"replay", "ask replay examples/ddp-trace --step all"},
    {"replay", "ask replay " TRACES "exported.0.et"},
    {"export", "ask export " JOB H100 "--gpus 2 --out $S/exported"},
    {"export", "ask export " JOB H100 "--gpus 2 --to torchtitan --out $S/launch"},
    {"collective", "ask collective all-reduce " H100
                   "--measured examples/all-reduce-16-gpus.log --bytes 1KiB,3MiB,1GiB"},
    {"platform", "ask platform dgx-h100 --gpus 64"},
    {"platform", "ask platform examples/workstation.json --gpus 2"},
    {"calibrate", "prerun export examples/traced-job.json --set workload.model.layers=2 " H100
                  "--gpus 2 --out $S/traced >/dev/null && "
                  "ask calibrate $S/traced --workload examples/traced-job.json --set "
                  "workload.model.layers=2 " H100 "--out $S/stack.json"},
    {"calibrate", "ask calibrate tests/fixtures/traces/shapes.json " H100 "--out $S/shapes.json"},
    {"calibrate", "ask calibrate examples/all-reduce-16-gpus.log " H100 "--out $S/fit.json"},
    {"calibrate", "awk '!/^#/ { $6 *= 9; $7 /= 9; $8 /= 9; $10 *= 9; $11 /= 9; $12 /= 9 } "
                  "/^#/ || $1 > 1e7' examples/all-reduce-16-gpus.log > $S/slow.log; "
                  "ask calibrate $S/slow.log " H100 "--out $S/slow.json"},
    {"scale", "printf 'gpus,step_time_s\\n2,0.2\\n4,9\\n' > $S/m.csv; ask scale " JOB H100
              "--gpus 2,5,16 --quick --measured $S/m.csv"},
    {"scale", "ask scale " JOB H100 "--gpus 1,2 --quick --replan --kit $S/kit"},
    {"scale", "ask scale gpt3-175b " H100 "--gpus 2048,4096 --quick"},
    {"scale", "ask scale " JOB H100 "--gpus 16,256 --weak --quick"},
    {"scale", "ask scale tests/fixtures/two-reductions.json --platform ethernet-100g --gpus 8,16 "
              "--quick"},
    {"scale",
     "printf 'gpus,output_tokens_per_s,ttft_s,itl_s\\n1,60,0.01,0.001\\n' > $S/m.csv; ask "
     "scale " CHAT H100
     "--gpus 1,2 --tolerance 0.01 --quick --measured $S/m.csv --set workload.targets=null"},
    {"scale", "printf 'load,e2e_s\\n2,0.02\\n' > $S/m.csv; ask scale " CHAT H100
              "--gpus 1 --quick --load 2,1e4 --measured $S/m.csv --set workload.targets.e2e=1s "
              "--kit $S/loads"},
    {"compare", "ask compare " JOB H100
                "--gpus 8 --vary platform.oversubscription=1,2 --vary workload.micro_batch=1,3"},
    {"compare", "ask compare " JOB H100 "--platform gb200-nvl72 --budget 5M --power 1MW --failures "
                "--set workload.train_tokens=1B --no-band"},
    {"compare", "ask compare " JOB H100 "--gpus 2 --replan --no-band"},
    {"compare",
     "ask compare examples/rail-all-reduce.json " H100
     "--gpus 128 --no-band --set platform.topology=fat-tree --set platform.leaf_nodes=4 "
     "--vary platform.oversubscription=1,4 --vary platform.nic_bandwidth=300Gbps,400Gbps"},
    {"compare", "ask compare " CHAT H100 "--platform dgx-a100 --gpus 1 --no-band"},
    {"shard", "ask compare " JOB H100
              "--gpus 1 --vary workload.micro_batch=1 --no-band --shard 0/1 | tee $S/part.json"},
    {"merge", "ask merge $S/part.json"},
    {"stress", "ask stress " JOB H100 "--gpus 16"},
    {"stress", "ask stress " CHAT H100 "--gpus 1"},
    {"stress", "ask stress examples/rail-all-reduce.json " H100
               "--gpus 32 --set scenario.incast.senders=3 --set platform.switch_buffer=1MB"},
    {"advise",
     "ask advise examples/advise/sharded-over-tcp.json --platform ethernet-100g --gpus 16"},
    {"advise", "ask advise " CHAT H100 "--gpus 1"},
    {"plan", "ask plan " JOB H100 "--gpus 2 --top 2"},
    {"plan", "ask plan " CHAT H100 "--gpus 1 --top 1"},
    {"size", "ask size --model layers=24,hidden=1024,heads=8,vocab=32000 " H100
             "--global-batch 8192 --effort 0.01"},
    {"size", "ask size --model gpt2 " H100 "--global-batch 8 --deadline 300d --effort 1e-6"},
    {"size", "ask size --model llama3-8b --platform dgx-a100 --inference --rate 40 --itl 25ms "
             "--set workload.requests.count=300 --effort 0.0003"},
    {"size", "ask size --model llama3-8b --platform dgx-a100 --gpu-memory 40GB --global-batch 120 "
             "--tokens 1M --deadline 30d"},
    {"size", "ask size --model llama3-8b --platform dgx-a100 --inference"},
    {"list", "ask list"},
    {"show", "ask show dgx-h100"},
    {"show", "ask show llama3-8b-chat"},
    {"import", "ask import examples/megatron-args.sh"},
    {"ui", "prerun ui --port 0 --json > $S/ui & until test -s $S/ui || ! kill -0 $!; do sleep "
           "0.01; done; kill $!; wait; cat $S/ui"},
    {"error", "! ask run " JOB H100 "--gpus 0"},
};

/* The look-ups that a report makes while it is being watched. */
static struct {
    Arena *arena; /* NULL when none is */
    const cJSON *schema;
    Map places; /* the dotted path of each part of the result, by its address */
    Text *faults;
} watch;

static void note_places(const cJSON *json, const char *place) {
    map_put(&watch.places, watch.arena, (uintptr_t)json, (void *)place);
    for (const cJSON *child = json->child; child; child = child->next)
        note_places(child,
                    arena_printf(watch.arena, "%s%s.", place, child->string ? child->string : "0"));
}

/* A timeline goes to the page and to --timeline but never to --json, so it has no schema. Whatever
 * is asked of it must be there, but for its note. */
static bool is_known(const char *path, const cJSON *found) {
    if (strstr(path, "timeline"))
        return found || text_ends_with(path, "timeline") || text_ends_with(path, "timeline.note");
    return schema_at(watch.schema, path) != NULL;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
 */
const cJSON *__real_json_at(const cJSON *json, const char *path);
double __real_json_number(const cJSON *json, const char *path);
const char *__real_json_text(const cJSON *json, const char *path);

const cJSON *__wrap_json_at(const cJSON *json, const char *path) {
    const cJSON *found = __real_json_at(json, path);
    const char *place = watch.arena ? map_get(&watch.places, (uintptr_t)json) : NULL;
    const char *whole = place ? arena_printf(watch.arena, "%s%s", place, path) : NULL;
    if (whole && !is_known(whole, found) && !strstr(text_chars(watch.faults), whole))
        text_printf(watch.faults, "a report asks for %s, which is no key of its result\n", whole);
    return found;
}

double __wrap_json_number(const cJSON *json, const char *path) {
    return __real_json_number(__wrap_json_at(json, path), "");
}

const char *__wrap_json_text(const cJSON *json, const char *path) {
    return __real_json_text(__wrap_json_at(json, path), "");
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
 */

static const cJSON *schema_named(Arena *arena, const char *name) {
    return schema_read(
        arena, source_path(arena, arena_printf(arena, "schemas/results/%s.schema.json", name)));
}

static void check_report(const Command *command, const cJSON *result, Text *faults) {
    Arena *arena = faults->arena;
    Document *document = document_new(arena);
    watch.schema = schema_named(arena, command->name);
    watch.places = (Map){0};
    watch.faults = faults;
    watch.arena = arena;
    note_places(result, "");
    command->report(result, document);
    document_html(document, "");
    timeline_trace(arena, json_at(result, "timeline"));
    watch.arena = NULL;
    CsvTables tables = document_csv(document, result);
    const char *named = arena_printf(arena, " %s summary ", command->tables ? command->tables : "");
    for (size_t i = 0; i < tables.count; i++)
        if (!strstr(named, arena_printf(arena, " %s ", tables.items[i].name)))
            text_printf(faults, "the table %s is not among the .tables of %s\n",
                        tables.items[i].name, command->name);
}

static const cJSON *parsed(Arena *arena, const char *text) {
    cJSON *json;
    Error err;
    assert_ok(json_parse(arena, text, "the result", &json, &err), &err);
    return json;
}

static const cJSON *result_of(Arena *arena, const char *line) {
    ProgramRun run = run_shell(arena, "S='%s'; ask() { prerun \"$@\" --json; }; %s",
                               scratch_file(arena, "", NULL), line);
    if (run.status != 0)
        fail_at(__FILE__, __LINE__, "status %d from %s\n%s", run.status, line, run.err);
    return parsed(arena, run.out);
}

static void fail_on(const Text *faults) {
    fputs(text_chars(faults), stderr);
    if (faults->length > 0)
        fail_at(__FILE__, __LINE__,
                "mend those, or the tables in tests/support/reference/results/");
}

static void results_and_reports_keep_to_the_schemas(void **state) {
    Arena *arena = *state;
    Text faults = {.arena = arena};
    KeysSeen seen = {.arena = arena};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        const cJSON *result = result_of(arena, examples[i].line);
        const char *fault = schema_fault(schema_named(arena, examples[i].schema), result, &seen);
        if (fault)
            text_printf(&faults, "%s, in %s\n", fault, examples[i].line);
        const Command *command = command_named(examples[i].schema);
        if (command && command->report)
            check_report(command, result, &faults);
    }
    for (const Key *result = result_schemas; result->name; result++)
        if (result->keys)
            schema_list_unseen(schema_named(arena, result->name), &seen, &faults);
    fail_on(&faults);
}

static void timelines_have_what_their_figures_ask_for(void **state) {
    static const char *const workloads[] = {"examples/ddp-trace", "examples/serving-trace.json"};
    Text faults = {.arena = *state};
    for (size_t i = 0; i < COUNT_OF(workloads); i++) {
        const char *words[] = {"run",        source_path(*state, workloads[i]),
                               "--platform", "dgx-h100",
                               "--gpus",     "16",
                               "--html",     "unwritten"};
        Invocation invocation;
        cJSON *result;
        Error err;
        assert_ok(invocation_parse(*state, (TextList){words, COUNT_OF(words)}, &invocation, &err) &&
                      invocation_answer(&invocation, &result, &err),
                  &err);
        assert_non_null(json_at(result, "timeline.tracks.0.spans.0"));
        check_report(invocation.command, result, &faults);
    }
    fail_on(&faults);
}

static void every_command_has_a_schema_and_an_example(void **state) {
    for (const Command *const *command = commands; *command; command++) {
        size_t i = 0;
        while (i < COUNT_OF(examples) && strcmp(examples[i].schema, (*command)->name) != 0)
            i++;
        if (i == COUNT_OF(examples))
            fail_at(__FILE__, __LINE__, "no example gives a result of %s", (*command)->name);
        if ((*command)->shared_flags & FLAGS_SWEEP)
            assert_contains(
                read_or_fail(*state, source_path(*state, "schemas/results/merge.schema.json")),
                arena_printf(*state, "\"%s.schema.json\"", (*command)->name));
    }
}

static void what_questions_read_of_a_run_is_in_its_schema(void **state) {
    const cJSON *run = schema_named(*state, "run");
    for (const RunKey *key = run_keys; key->path; key++) {
        const cJSON *schema = schema_at(run, key->path);
        const char *value = key->type == RUN_NUMBER ? "1"
                            : key->type == RUN_TEXT ? "\"compute\""
                                                    : "true";
        if (!schema || schema_fault(schema, parsed(*state, value), &(KeysSeen){.arena = *state}))
            fail_at(__FILE__, __LINE__, "the schema of run has no such %s as %s", key->path, value);
    }
}

static void a_result_that_strays_from_its_schema_is_caught(void **state) {
    static const char *const strays[][2] = {
        {"\"error\": {\"status\": 2, \"message\": \"m\", \"file\": null}", "error.key is missing"},
        {"\"error\": {\"status\": 2.5, \"message\": \"m\", \"file\": null, \"key\": null}",
         "error.status is not of the type"},
        {"\"error\": {\"status\": 2, \"message\": null, \"file\": null, \"key\": null}",
         "error.message is not of the type"},
        {"\"error\": {\"status\": 2, \"message\": \"m\", \"file\": null, \"key\": null, \"line\": "
         "1}",
         "error.line is not in the schema"},
    };
    const cJSON *schema = schema_named(*state, "error");
    KeysSeen seen = {.arena = *state};
    for (size_t i = 0; i < COUNT_OF(strays); i++) {
        const char *fault = schema_fault(
            schema, parsed(*state, arena_printf(*state, "{\"format\": 1, %s}", strays[i][0])),
            &seen);
        assert_contains(fault ? fault : "", strays[i][1]);
    }
    Text unseen = {.arena = *state};
    schema_list_unseen(schema_named(*state, "ui"), &seen, &unseen);
    assert_contains(text_chars(&unseen), "url");
}

static void careless_report(const cJSON *result, Document *document) {
    document_title(document, "%g %g", json_number(result, "node.gpus"),
                   json_number(result, "node.gpu"));
    document_finding(document, "%s", json_text(json_at(result, "tiers")->child, "item"));
    document_table(document, "racks", (const char *[]){"rack", NULL});
}

static void a_careless_report_is_caught(void **state) {
    Text faults = {.arena = *state};
    Command careless = *command_named("platform");
    careless.report = careless_report;
    check_report(&careless, parsed(*state, "{\"tiers\": [{\"tier\": \"nic\"}]}"), &faults);
    assert_contains(text_chars(&faults), "node.gpu,");
    assert_contains(text_chars(&faults), "tiers.0.item,");
    assert_contains(text_chars(&faults), "the table racks");
    assert_null(strstr(text_chars(&faults), "node.gpus"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(results_and_reports_keep_to_the_schemas),
        ARENA_TEST(timelines_have_what_their_figures_ask_for),
        ARENA_TEST(every_command_has_a_schema_and_an_example),
        ARENA_TEST(what_questions_read_of_a_run_is_in_its_schema),
        ARENA_TEST(a_result_that_strays_from_its_schema_is_caught),
        ARENA_TEST(a_careless_report_is_caught),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
