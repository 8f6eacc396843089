/* The web form's server: its answers, and what it refuses. tests/browser/ has the page itself. */
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/web/form.h"
#include "tests/support/check.h"
#include "tests/support/program.h"
#include "tests/support/web.h"

#define OUTSIZED "{\"layers\": \"2000\", \"hidden\": \"65536\"}"

enum { POLL_US = 5000, MOST_POLLS = 6000, SIMULATIONS_AT_ONCE = 4 };

static const char small_question[] = "{\"task\": \"inference\", \"values\": {\"model\": \"gpt2\", "
                                     "\"input_tokens\": \"16\", \"output_tokens\": \"4\"}}";
static const char small_model[] = "{\"layers\": 2, \"hidden\": 64, \"heads\": 2, \"vocab\": 100}";
/* Many seconds of work, which no test lets finish. */
static const char long_question[] =
    "{\"view\": \"scale\", \"values\": {\"workload\": \"gpt3-175b\", \"model\": \"gpt3-175b\", "
    "\"gpus\": \"512,65536\", \"global_batch\": \"65536\", \"quick\": \"false\"}}";

static WebServer *start(Arena *arena, const char *time_limit) {
    return web_start(arena, scratch_file(arena, "", NULL), time_limit);
}

static WebReply ask(const WebServer *server, const char *configuration) {
    return web_receive(server, web_send(server, web_question(server, configuration)));
}

/* `head` is the request line and the headers, each with its line end. */
static WebReply fetch(const WebServer *server, const char *head, const char *body) {
    const char *request = arena_printf(server->arena, "%sConnection: close\r\n\r\n%s", head, body);
    return web_receive(server, web_send(server, request));
}

static const char *head_for(const WebServer *server, const char *start, const char *headers) {
    return arena_printf(server->arena, "%s HTTP/1.1\r\nHost: localhost:%d\r\n%s", start,
                        server->port, headers);
}

static const cJSON *json_of(Arena *arena, WebReply reply) {
    cJSON *json;
    Error err;
    assert_ok(json_parse(arena, reply.body, "the reply", &json, &err), &err);
    return json;
}

static void expect_refusal(Arena *arena, WebReply reply, int status, const char *field,
                           const char *words) {
    assert_contains(json_text(json_of(arena, reply), "errors.0.message"), words);
    assert_string_equal(json_text(json_of(arena, reply), "errors.0.field"), field);
    assert_int_equal(reply.status, status);
}

static void its_answer_is_that_of_the_command_line(void **state) {
    Arena *arena = *state;
    WebServer *server = start(arena, "10min");
    const cJSON *answer = json_of(arena, ask(server, small_question));
    const char *line =
        "size --model gpt2 --input-tokens 16 --output-tokens 4 --platform dgx-h100 --inference";
    assert_string_equal(json_text(answer, "command"), arena_printf(arena, "prerun %s", line));
    assert_string_equal(json_print(arena, json_at(answer, "result"), false),
                        json_print(arena, run_prerun_json(arena, "%s", line), false));
    assert_int_equal(web_stop(server), 0);
}

static void a_concurrency_replaces_the_rate_of_a_job(void **state) {
    WebReply reply = ask(start(*state, "10min"),
                         "{\"view\": \"scale\", \"task\": \"inference\", \"values\": {"
                         "\"serving_workload\": \"llama3-8b-chat\", \"serving_gpus\": \"1\", "
                         "\"concurrency\": \"1\", \"output_tokens\": \"2\"}}");
    assert_contains(json_text(json_of(*state, reply), "command"), "requests.rate_per_s=null");
}

static void errors_name_their_field_in_its_words(void **state) {
    static const struct {
        const char *configuration;
        int status;
        const char *field, *words;
    } cases[] = {
        {"{\"values\": {\"tokens\": \"lots\"}}", 400, "tokens", "not a count"},
        {"{\"values\": {\"deadline\": \"0\"}}", 400, "deadline", "above 0"},
        {"{\"values\": {\"heads\": \"7\"}}", 400, "heads", "divisor"},
        {"{\"values\": {\"gpu_memory\": \"1kB\"}}", 400, "gpu_memory", "out of range"},
        {"{\"values\": {\"model\": \"custom\", \"layers\": \"2\"}}", 400, "hidden", "needs this"},
        {"{\"view\": \"scale\", \"values\": {\"gpus\": \"8, x\"}}", 400, "gpus", "whole numbers"},
        {"{\"view\": \"scale\", \"values\": {\"gpus\": \"0\"}}", 400, "gpus", "from 1"},
        {"{\"view\": \"scale\", \"values\": {\"tp\": \"3\", \"gpus\": \"24\"}}", 400, "tp",
         "heads"},
        {"{\"view\": \"scale\", \"values\": {\"zero\": \"0\", \"gpus\": \"8\"}}", 422, "zero",
         "GB"},
        {"{\"view\": \"scale\", \"values\": {\"model\": \"gpt2\", \"workload\": \"llama3-8b\"}}",
         400, "model", "made for"},
        {"{\"values\": {\"experts\": \"4\"}}", 400, "experts", "Experts a token is 0"},
        {"{\"view\": \"scale\", \"values\": {\"gpus\": \"1,024\"}}", 400, "gpus", "not 1,024"},
        {"{\"view\": \"scale\", \"values\": {\"offload\": \"all\", \"zero\": \"1\"}}", 400,
         "offload", "ZeRO stage 3"},
        {"{\"view\": \"scale\", \"values\": {\"ep\": \"2\"}}", 400, "ep", "no experts"},
        {"{\"view\": \"scale\", \"values\": {\"precision\": \"fp4\"}}", 422, "precision", "fp4"},
        {"{\"view\": \"scale\", \"values\": {\"measured\": \"8: 1us\"}}", 400, "measured", "peak"},
        {"{\"view\": \"scale\", \"values\": {\"model\": \"gpt2\", \"deadline\": \"x\"}}", 400,
         "workload", "Deadline"},
        {"{\"view\": \"compare\", \"values\": {\"model\": \"llama3-70b\", \"compare_gpus\": "
         "\"1\"}}",
         422, "compare_gpus", "one does"},
        {"{\"view\": \"compare\", \"values\": {\"nic_bandwidth_2\": \"400\"}}", 400,
         "nic_bandwidth_2", "unit"},
        {"{\"view\": \"scale\", \"values\": " OUTSIZED "}", 422, "layers", "at most"},
        {"{\"view\": \"compare\", \"values\": " OUTSIZED "}", 422, "layers", "at most"},
        {"{\"view\": \"compare\", \"task\": \"inference\", \"values\": {\"model\": \"gpt2\", "
         "\"output_tokens\": \"2\", \"ttft\": \"1us\"}}",
         422, "ttft", "targets"},
        {"{\"view\": \"scale\", \"task\": \"inference\", \"values\": {\"model\": \"llama3-70b\", "
         "\"serving_workload\": \"custom\"}}",
         422, "serving_workload", "memory"},
        {"{\"view\": \"scale\", \"values\": {\"gpus\": \"512, 16,384\"}}", 400, "gpus",
         "write 16384"},
        {"{\"view\": \"scale\", \"values\": {\"model\": \"gpt2\", \"gpu_memory\": \"80MB\"}}", 422,
         "gpu_memory", "so little"},
        {"{\"view\": \"scale\", \"task\": \"inference\", \"values\": {\"model\": \"gpt2\", "
         "\"input_tokens\": \"2000\"}}",
         422, "input_tokens", "context"},
        {"{\"view\": \"compare\", \"task\": \"inference\", \"values\": {\"model\": \"gpt2\", "
         "\"input_tokens\": \"2000\"}}",
         422, "input_tokens", "context"},
        {"{\"view\": \"merge\"}", 400, "", "view"},
        {"{\"values\": 3}", 400, "", "object"},
        {"{\"values\": ", 400, "", "JSON"},
        {"[]", 400, "", "object"},
        {"", 400, "", "empty"},
    };
    WebServer *server = start(*state, "10min");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        WebReply reply = ask(server, cases[i].configuration);
        const char *message = json_text(json_of(*state, reply), "errors.0.message");
        expect_refusal(*state, reply, cases[i].status, cases[i].field, cases[i].words);
        if (*cases[i].field &&
            (strpbrk(message, "_`") || strstr(message, "--") || strstr(message, "parallel.")))
            fail_at(__FILE__, __LINE__, "\"%s\" is not in the form's words", message);
    }
    assert_int_equal(web_stop(server), 0);
}

/* Gives every field that takes text the same value at once, and expects each to be marked. */
static void expect_value_refused(const WebServer *server, const Form *form, View view,
                                 FormTask task, const char *value) {
    Arena *arena = server->arena;
    cJSON *values = json_new_object(arena);
    FOR_EACH_FIELD (field, form)
        if (field_is_in_view(field, view) && (field->task == ANY_TASK || field->task == task) &&
            field->machine <= FEWEST_MACHINES && strcmp(field->id, "model_base") != 0)
            cJSON_AddStringToObject(values, field->id, value);
    WebReply reply = ask(
        server,
        arena_printf(arena, "{\"format\": 2, \"view\": \"%s\", \"task\": \"%s\", \"values\": %s}",
                     view_names[view], form_task_names[task], json_print(arena, values, false)));
    assert_int_equal(reply.status, 400);
    for (const cJSON *given = values->child; given; given = given->next)
        assert_contains(reply.body, arena_printf(arena, "\"field\":\"%s\"", given->string));
}

static void a_profile_is_offered_for_the_task_of_its_base(void **state) {
    Form form;
    Error err;
    assert_ok(form_load(*state, &form, &err), &err);
    int fields = 0;
    for (size_t f = 0; f < form.fields.count; f++) {
        const FormField *field = &form.fields.items[f];
        if (!field->presets || strcmp(field->presets, "software") != 0)
            continue;
        assert_int_equal(name_index("megatron-2022", field->options.items) >= 0,
                         field->task == TASK_TRAINING);
        fields++;
    }
    assert_int_equal(fields, 2);
}

/* Anything but the folder of uploads. */
static bool was_opened(int watch) {
    _Alignas(struct inotify_event) char events[4096];
    const struct inotify_event *event;
    bool opened = false;
    for (ssize_t got; (got = read(watch, events, sizeof events)) > 0;)
        for (char *at = events; at < events + got; at += sizeof *event + event->len) {
            event = (const struct inotify_event *)at;
            opened |= event->len == 0 || !text_starts_with(event->name, "prerun-ui-");
        }
    return opened;
}

/* The files lie in the server's own folder, where the command line would find them. */
static void no_field_leads_to_a_file(void **state) {
    static const char *const other_keys[] = {"base",        "import", "trace", "scenario",
                                             "calibration", "set",    "html",  "workload.model"};
    Arena *arena = *state;
    const char *model = small_model;
    const char *path = scratch_file(arena, "mine.json", model);
    scratch_file(arena, "mine", model);
    scratch_file(arena, "gpt2", model);
    scratch_file(arena, "custom", model);
    const char *values[] = {"mine",
                            "mine.json",
                            path,
                            "8,base=mine.json",
                            "8 --scenario mine.json",
                            "{\"base\": \"mine.json\"}"};
    WebServer *server = start(arena, "10min");
    int watch = inotify_init1(IN_NONBLOCK);
    assert_true(inotify_add_watch(watch, scratch_file(arena, "", NULL), IN_OPEN) >= 0);
    Form form;
    Error err;
    assert_ok(form_load(arena, &form, &err), &err);
    for (View view = VIEW_SIZE; view <= VIEW_COMPARE; view++)
        for (FormTask task = TASK_TRAINING; task < ANY_TASK; task++)
            for (size_t v = 0; v < COUNT_OF(values); v++)
                expect_value_refused(server, &form, view, task, values[v]);
    assert_int_equal(ask(server, "{\"values\": {\"model\": {\"base\": \"mine.json\"}}}").status,
                     400);
    assert_int_equal(
        ask(server, "{\"values\": {\"model\": \"custom\", \"model_base\": \"mine.json\"}}").status,
        400);
    for (size_t i = 0; i < COUNT_OF(other_keys); i++) {
        const char *pair = arena_printf(arena, "{\"%s\": \"mine.json\"}", other_keys[i]);
        assert_int_equal(ask(server, pair).status, 400);
        assert_int_equal(ask(server, arena_printf(arena, "{\"values\": %s}", pair)).status, 400);
    }
    const char *urls[] = {"/mine.json", path, "/../../CMakeLists.txt", "/%2e%2e/web/form.c"};
    for (size_t i = 0; i < COUNT_OF(urls); i++) {
        const char *line = arena_printf(arena, "GET %s", urls[i]);
        assert_int_equal(fetch(server, head_for(server, line, ""), "").status, 404);
    }
    assert_int_equal(ask(server, small_question).status, 200);
    assert_int_equal(ask(server, "{\"values\": {\"model\": \"custom\"}}").status, 400);
    assert_false(was_opened(watch));
    read_or_fail(arena, path);
    assert_true(was_opened(watch));
    close(watch);
}

static WebReply upload(const WebServer *server, const char *name, const char *text) {
    Arena *arena = server->arena;
    const char *headers = arena_printf(
        arena, "Content-Type: application/octet-stream\r\nContent-Length: %zu\r\n", strlen(text));
    return fetch(
        server, head_for(server, arena_printf(arena, "POST /upload?name=%s", name), headers), text);
}

static WebReply ask_with(const WebServer *server, WebReply uploaded, const char *rest) {
    const cJSON *file = json_of(server->arena, uploaded);
    assert_int_equal(uploaded.status, 200);
    return ask(server,
               arena_printf(server->arena, "{\"files\": [{\"id\": \"%s\", \"name\": \"%s\"}], %s}",
                            json_text(file, "id"), json_text(file, "name"), rest));
}

/* Each upload names a good file in the server's own folder: by its name, from the root, and by
 * climbing there. Where the command line reads the same text, it shows that the path is good. */
static void no_path_inside_an_upload_is_followed(void **state) {
    static const struct {
        const char *name, *before, *target, *after, *command;
    } uploads[] = {
        {"a.json", "{\"base\": \"", "model.json", "\"}",
         "size --global-batch 1 --platform dgx-h100 --model"},
        {"b.json", "{\"kind\": \"training\", \"model\": \"", "model.json", "\"}", NULL},
        {"c.json", "{\"base\": \"dgx-h100\", \"import\": \"", "topology.conf", "\"}", "platform"},
        {"d.json", "{\"kind\": \"trace\", \"path\": \"", "folder", "\"}", NULL},
        {"e.json", "{\"kind\": \"serving\", \"model\": \"gpt2\", \"requests\": {\"trace\": \"",
         "model.json", "\"}}", NULL},
        {"f.sh", "source ", "settings.sh",
         "\npython pretrain_gpt.py --num-layers 2 --hidden-size 64 "
         "--num-attention-heads 2 --seq-length 32 --micro-batch-size 1 --global-batch-size 8 "
         "$MORE\n",
         NULL},
        {"g.xml", "<?xml version='1.0'?><!DOCTYPE platform [<!ENTITY e SYSTEM \"", "model.json",
         "\">]><platform version='4.1'>&e;</platform>", NULL},
        {"h.xml", "<?xml version='1.0'?><!DOCTYPE platform SYSTEM \"", "model.json",
         "\"><platform version='4.1'><cluster id='c' prefix='n' suffix='' radical='0-1' "
         "speed='1Gf' bw='1GBps' lat='1us'/></platform>",
         NULL},
    };
    Arena *arena = *state;
    const char *folder = scratch_file(arena, "", NULL);
    scratch_file(arena, "model.json", small_model);
    scratch_file(arena, "topology.conf", "SwitchName=leaf Nodes=gpu[1-2]\n");
    scratch_file(arena, "settings.sh", "MORE='--tensor-model-parallel-size 2'\n");
    assert_int_equal(mkdir(scratch_file(arena, "folder", NULL), 0700), 0);
    const char *roots[] = {"", arena_printf(arena, "%s/", folder),
                           arena_printf(arena, "../../../../../../../..%s/", folder)};
    WebServer *server = start(arena, "10min");
    int watch = inotify_init1(IN_NONBLOCK);
    assert_true(inotify_add_watch(watch, folder, IN_OPEN) >= 0);
    for (size_t u = 0; u < COUNT_OF(uploads); u++) {
        const char *text = NULL;
        for (size_t r = 0; r < COUNT_OF(roots); r++) {
            text = arena_printf(arena, "%s%s%s%s", uploads[u].before, roots[r], uploads[u].target,
                                uploads[u].after);
            WebReply reply = upload(server, uploads[u].name, text);
            assert_true(reply.status == 200 || reply.status == 400);
            if (reply.status == 200)
                ask_with(server, reply,
                         strstr(uploads[u].name, ".xml")
                             ? "\"values\": {\"model\": \"gpt2\", \"layers\": \"1\", "
                               "\"global_batch\": \"1\", \"network_file\": \"h.xml\"}"
                             : "\"view\": \"scale\", \"values\": {\"gpus\": \"2\"}");
            if (was_opened(watch))
                fail_at(__FILE__, __LINE__, "the server followed the path in %s", text);
        }
        if (!uploads[u].command)
            continue;
        run_prerun_json(arena, "%s %s", uploads[u].command,
                        scratch_file(arena, uploads[u].name, text));
        assert_true(was_opened(watch));
    }
    close(watch);
    assert_int_equal(web_stop(server), 0);
}

static size_t files_like(Arena *arena, const char *pattern) {
    glob_t found = {0};
    glob(arena_printf(arena, "%s%s", scratch_file(arena, "", NULL), pattern), 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static void an_upload_stays_in_its_folder_and_goes_with_the_server(void **state) {
    static const char *const names[][2] = {{"..%2F..%2Fup.json", "up.json"},
                                           {"..", "my-.."},
                                           {"", "my-"},
                                           {"--set", "my---set"},
                                           {"gpt2", "my-gpt2"},
                                           {"12", "my-12"},
                                           {"a%20%27b.json", "a__b.json"}};
    Arena *arena = *state;
    WebServer *server = start(arena, "10min");
    WebReply reply;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        reply = upload(server, names[i][0], small_model);
        assert_string_equal(json_text(json_of(arena, reply), "name"), names[i][1]);
    }
    reply =
        ask_with(server, reply, "\"values\": {\"model\": \"a__b.json\", \"global_batch\": \"1\"}");
    assert_string_equal(json_text(json_of(arena, reply), "result.model"), "a__b.json");
    expect_refusal(arena, upload(server, "notes.txt", "Hello"), 400, "", "no format");
    expect_refusal(
        arena, upload(server, "job.sbatch", "#!/bin/bash\n# Written by prerun: see README.md\n"),
        400, "", "kit's scripts");
    expect_refusal(arena,
                   upload(server, "load.jsonl", "{\"input_length\": 1}\n{\"input_length\": 2}\n"),
                   400, "", "an output_length");
    assert_int_equal(files_like(arena, "prerun-ui-*/[0-9a-f]*/*"), COUNT_OF(names));
    assert_int_equal(web_stop(server), 0);
    assert_int_equal(files_like(arena, "prerun-ui-*"), 0);
}

/* The preset's 400 Gbps would otherwise rescale every cable of the file. */
static void a_topology_keeps_its_own_rates(void **state) {
    WebServer *server = start(*state, "10min");
    WebReply file = upload(server, "net.yml",
                           "topology: [Switch, Switch]\nnpus_count: [2, 2]\nbandwidth: [100, "
                           "10]\nlatency: [500, 500]\n");
    WebReply reply =
        ask_with(server, file, "\"values\": {\"network_file\": \"net.yml\", \"tokens\": \"none\"}");
    /* ASTRA-sim's GB is 2^30 bytes. */
    assert_in_range(
        strtol(json_text(json_of(*state, reply), "form.suggested.nic_bandwidth"), NULL, 10), 80,
        86);
}

static void a_job_that_cannot_run_here_is_not_suggested(void **state) {
    static const char *const changes[] = {
        "\"model\": \"llama3-70b\", \"layers\": \"2\"",       /* too few for its pipeline */
        "\"model\": \"qwen3-4b\", \"gpu_memory\": \"24GB\"",  /* too small for whole copies */
        "\"model\": \"qwen3-4b\", \"device\": \"v100-32gb\"", /* no bf16 */
        "\"model\": \"llama3-70b\", \"gpus_per_server\": \"2\", \"hidden\": \"1024\", "
        "\"ffn_hidden\": \"1024\", \"gpus\": \"2\"", /* its layers would span servers */
    };
    WebServer *server = start(*state, "10min");
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        const cJSON *answer = json_of(
            *state, ask(server, arena_printf(*state,
                                             "{\"view\": \"scale\", \"values\": {\"global_batch\": "
                                             "\"8\", \"seq_len\": \"128\", %s}}",
                                             changes[i])));
        assert_string_equal(json_text(answer, "form.suggested.workload"), SIZED_OPTION);
        assert_non_null(json_at(answer, "result.points.0"));
        assert_null(json_at(answer, "result.skipped.0"));
    }
}

#define SMALL_JOB "\"model\": \"gpt2\", \"layers\": \"2\", \"seq_len\": \"128\""

static const cJSON *answer_with(const WebServer *server, const char *name, const char *text,
                                const char *rest) {
    return json_of(server->arena, ask_with(server, upload(server, name, text), rest));
}

/* One sequence on each of its 16 GPUs, with no accumulation. */
static void a_dropped_job_keeps_its_gpus_and_its_accumulation(void **state) {
    const cJSON *answer =
        answer_with(start(*state, "10min"), "accelerate.yaml",
                    "distributed_type: MULTI_GPU\nmixed_precision: bf16\nnum_processes: 16\n",
                    "\"view\": \"scale\", \"values\": {" SMALL_JOB "}");
    assert_string_equal(json_text(answer, "form.suggested.gpus"), "16");
    assert_string_equal(json_text(answer, "form.suggested.global_batch"), "16");
    assert_string_equal(json_text(answer, "cautions.0.field"), "global_batch");
}

/* With one step of accumulation, 8 sequences divide among 2, 4 and 8 GPUs, but not among 6. */
static void a_files_micro_batch_follows_the_count(void **state) {
    const cJSON *answer =
        answer_with(start(*state, "10min"), "ds.json",
                    "{\"train_batch_size\": 8, \"gradient_accumulation_steps\": 1, \"bf16\": "
                    "{\"enabled\": true}}",
                    "\"view\": \"scale\", \"values\": {\"gpus\": \"2, 4, 6\", " SMALL_JOB "}");
    assert_true(text_starts_with(json_text(answer, "cautions.0.message"), "6 GPUs cannot"));
    assert_string_equal(json_text(answer, "cautions.0.remedy"), "2, 4, 8");
    assert_contains(json_text(answer, "shown_page"), "6 GPUs; see “GPU counts”");
}

/* Three tiers of 4-port switches join 4^3 / 4 NICs. */
static void counts_keep_within_what_the_switches_join(void **state) {
    static const char values[] = "\"view\": \"scale\", \"values\": {\"server\": \"small.json\", "
                                 "\"workload\": \"custom\", " SMALL_JOB;
    WebServer *server = start(*state, "10min");
    WebReply file =
        upload(server, "small.json",
               "{\"device\": \"h100-80gb\", \"gpus_per_node\": 1, \"nics_per_node\": 1, "
               "\"nic_bandwidth\": \"400Gbps\", \"topology\": \"fat-tree\", \"switch_ports\": 4}");
    WebReply reply = ask_with(server, file, arena_printf(*state, "%s, \"gpus\": \"64\"}", values));
    expect_refusal(*state, reply, 400, "gpus", "too few ports");
    assert_string_equal(json_text(json_of(*state, reply), "form.suggested.gpus"), "1, 4, 16");
}

/* The second of these GPUs has no bf16. */
static void every_kind_of_gpu_in_a_server_counts(void **state) {
    const cJSON *answer = answer_with(
        start(*state, "10min"), "mixed.json", "{\"device\": [\"rtx-a6000\", \"rtx-8000\"]}",
        "\"view\": \"compare\", \"values\": {\"server\": \"mixed.json\", \"compare_gpus\": \"2\", "
        "\"global_batch\": \"2\", " SMALL_JOB "}");
    assert_string_equal(json_text(answer, "form.suggested.precision"), "fp16");
    assert_contains(json_text(answer, "form.notes.server"), "rtx-8000");
    assert_non_null(json_at(answer, "result.cases.1"));
}

static void both_values_of_a_clash_are_marked(void **state) {
    WebReply reply =
        ask(start(*state, "10min"), "{\"values\": {\"heads\": \"4\", \"kv_heads\": \"16\"}}");
    assert_string_equal(json_text(json_of(*state, reply), "errors.0.field"), "kv_heads");
    assert_string_equal(json_text(json_of(*state, reply), "errors.1.field"), "heads");
}

static void what_may_be_meant_otherwise_is_pointed_out(void **state) {
    WebServer *server = start(*state, "10min");
    const cJSON *answer = json_of(
        *state,
        ask(server, "{\"view\": \"scale\", \"values\": {\"model\": \"gpt2\", \"layers\": \"2\", "
                    "\"seq_len\": \"1k\", \"global_batch\": \"8\", \"gpus\": \"8\", \"measured\": "
                    "\"8: 1\"}}"));
    assert_string_equal(json_text(answer, "cautions.0.remedy"), "1024");
    assert_contains(json_text(answer, "form.notes.measured"), "Micro-batch");
    answer =
        json_of(*state, ask(server, "{\"values\": {\"global_batch\": \"4M\", \"tokens\": \"x\"}}"));
    assert_contains(json_text(answer, "errors.1.message"), "counts sequences");
    answer = answer_with(
        server, "nccl.log", read_or_fail(*state, "examples/all-reduce-16-gpus.log"),
        "\"values\": {\"server\": \"dgx-a100\", \"global_batch\": \"1\", " SMALL_JOB "}");
    assert_string_equal(json_text(answer, "cautions.0.field"), "server");
}

static void what_a_file_needs_is_marked_at_its_field(void **state) {
    WebServer *server = start(*state, "10min");
    const cJSON *answer = answer_with(
        server, "bench.txt",
        "gpus: 1\nSuccessful requests: 10\nBenchmark duration (s): 1\nTotal input tokens: 640\n"
        "Total generated tokens: 20\nMean TTFT (ms): 10\n",
        "\"view\": \"scale\", \"task\": \"inference\", \"values\": {\"output_tokens\": "
        "\"2\", " SMALL_JOB "}");
    assert_string_equal(json_text(answer, "errors.1.field"), "input_tokens");
    assert_string_equal(json_text(answer, "errors.1.remedy"), "64");
    answer = answer_with(
        server, "job.json",
        "{\"kind\": \"training\", \"model\": \"gpt2\", \"imported\": {\"from\": \"a script\", "
        "\"needs\": [\"micro_batch\", \"parallel.tp\"]}}",
        "\"view\": \"scale\"");
    assert_string_equal(json_text(answer, "errors.1.field"), "tp");
    assert_null(json_at(answer, "errors.2"));
}

#define WITH_TRACE                                                                                 \
    "\"task\": \"inference\", \"values\": {\"request_file\": \"load.csv\", \"input_tokens\": "     \
    "\"9\", "

/* Two gaps in 4 s, and prompts of 20 tokens on average. */
static void a_trace_of_requests_is_the_whole_load(void **state) {
    static const char timed[] = "arrival_s,input_tokens,output_tokens,ttft_s\n"
                                "0,10,2,0.1\n1,20,2,0.1\n4,30,2,0.1\n";
    WebServer *server = start(*state, "10min");
    const cJSON *answer = answer_with(server, "load.csv", timed, WITH_TRACE SMALL_JOB "}");
    assert_string_equal(json_text(answer, "form.suggested.rate"), "0.5");
    assert_contains(json_text(answer, "shown_page"), "20 tokens in and 2 out");
    answer = answer_with(server, "load.csv", timed,
                         "\"view\": \"scale\", " WITH_TRACE
                         "\"serving_workload\": \"llama3-8b-chat\", \"serving_gpus\": \"1\"}");
    assert_contains(json_text(answer, "shown_page"), "0.5 requests/s");
    answer = answer_with(server, "load.csv", "input_tokens,output_tokens\n10,2\n20,2\n",
                         WITH_TRACE SMALL_JOB "}");
    assert_string_equal(json_text(answer, "cautions.0.field"), "rate");
    answer = answer_with(server, "load.csv", "time,input_tokens,output_tokens\n0,1,2\n5,1,2\n",
                         WITH_TRACE SMALL_JOB "}");
    assert_string_equal(json_text(answer, "errors.0.field"), "request_file");
    assert_contains(json_text(answer, "errors.0.message"), "arrival_ms");
    expect_refusal(*state, upload(server, "a.csv", "prompt_tokens,completion_tokens\n1,2\n1,x\n"),
                   400, "", "line 3");
    expect_refusal(
        *state,
        upload(server, "b.csv", "gpus,input_tokens,output_tokens,ttft_s\n1,5,6,x\n2,5,6,1\n"), 400,
        "", "ttft_s");
}

/* The workstation has no NICs, and so no speed for those of the file. */
static void no_count_is_suggested_that_lacks_a_network(void **state) {
    static const char values[] = "\"view\": \"scale\", \"values\": {\"server\": \"workstation\", "
                                 "\"node_file\": \"topo.txt\", \"global_batch\": \"8\", " SMALL_JOB;
    WebServer *server = start(*state, "10min");
    WebReply file = upload(
        server, "topo.txt",
        "\tGPU0\tGPU1\tNIC0\nGPU0\t X \tPIX\tPIX\nGPU1\tPIX\t X \tPIX\nNIC0\tPIX\tPIX\t X \n");
    const cJSON *answer =
        json_of(*state, ask_with(server, file,
                                 arena_printf(*state, "%s, \"workload\": \"custom\"}", values)));
    assert_string_equal(json_text(answer, "form.suggested.gpus"), "1, 2");
    assert_null(json_at(answer, "result.skipped.0"));
    answer = json_of(*state, ask_with(server, file, arena_printf(*state, "%s}", values)));
    assert_string_equal(json_text(answer, "errors.1.field"), "nic_bandwidth");
    assert_null(json_at(answer, "errors.1.remedy"));
}

static void a_value_that_is_not_used_is_marked(void **state) {
    static const char *const cases[][2] = {
        {"vpp", "\"vpp\": \"2\""},
        {"measured", "\"measured\": \"7: 1\""},
        {"tp", "\"tp\": \"2\", \"replan\": \"true\""},
    };
    WebServer *server = start(*state, "10min");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        WebReply reply =
            ask(server,
                arena_printf(
                    *state,
                    "{\"view\": \"scale\", \"values\": {\"workload\": \"custom\", \"gpus\": \"2\", "
                    "\"global_batch\": \"2\", " SMALL_JOB ", %s}}",
                    cases[i][1]));
        assert_string_equal(json_text(json_of(*state, reply), "cautions.0.field"), cases[i][0]);
    }
}

/* Without the lines to copy, and the styles. */
static const char *prose_of(Arena *arena, const char *page) {
    Text prose = {.arena = arena};
    page = strstr(page, "<main>");
    for (const char *code; (code = strstr(page, "<pre>")); page = strstr(code, "</pre>"))
        text_add_bytes(&prose, page, (size_t)(code - page));
    return text_chars(&prose);
}

static void a_report_is_shown_in_the_forms_words(void **state) {
    static const char *const jargon[] = {"--",    "prerun calibrate", "platform.", "workload.",
                                         "docs/", "bottleneck: “"};
    Arena *arena = *state;
    WebServer *server = start(arena, "10min");
    for (View view = VIEW_SIZE; view <= VIEW_COMPARE; view++)
        for (FormTask task = TASK_TRAINING; task < ANY_TASK; task++) {
            const cJSON *answer = json_of(
                arena, ask(server,
                           arena_printf(
                               arena,
                               "{\"view\": \"%s\", \"task\": \"%s\", \"values\": "
                               "{\"global_batch\": \"4\", "
                               "\"compare_gpus\": \"1\", \"output_tokens\": \"2\", " SMALL_JOB "}}",
                               view_names[view], form_task_names[task])));
            const char *shown = prose_of(arena, json_text(answer, "shown_page"));
            assert_string_not_equal(prose_of(arena, json_text(answer, "page")), shown);
            assert_contains(shown, "Assumptions");
            for (size_t i = 0; i < COUNT_OF(jargon); i++)
                if (strstr(shown, jargon[i]))
                    fail_at(__FILE__, __LINE__, "the report says %.80s", strstr(shown, jargon[i]));
        }
}

static void a_calibration_is_for_the_machine_that_it_is_given_to(void **state) {
    static const char values[] =
        "\"values\": {\"server_2\": \"dgx-h100\", \"calibration_file_2\": "
        "\"slow.json\", \"compare_gpus\": \"1\", \"global_batch\": \"1\", " SMALL_JOB "}";
    WebServer *server = start(*state, "10min");
    WebReply file = upload(server, "slow.json", "{\"tuning\": {\"host_time\": 3}}");
    const cJSON *answer = json_of(
        *state, ask_with(server, file, arena_printf(*state, "\"view\": \"compare\", %s", values)));
    assert_string_equal(json_text(answer, "result.cases.1.name"), "dgx-h100, slow.json");
    assert_true(json_number(answer, "result.cases.1.step_time_s") >
                1.1 * json_number(answer, "result.cases.0.step_time_s"));
    answer = json_of(*state, ask_with(server, file, values));
    assert_null(strstr(json_text(answer, "command"), "--calibration"));
    assert_non_null(json_at(answer, "result"));
}

/* Had the request waited for one of them to time out, the newest would be gone too. */
static void idle_connections_keep_no_request_waiting(void **state) {
    enum { IDLE = 400 };
    WebServer *server = start(*state, "10min");
    const char *half_sent = head_for(
        server, "POST /answer", "Content-Type: application/json\r\nContent-Length: 9\r\n\r\n{");
    int idle[IDLE];
    char byte;
    for (int i = 0; i < IDLE; i++)
        idle[i] = web_send(server, i % 2 ? "" : half_sent);
    assert_int_equal(ask(server, small_question).status, 200);
    assert_int_equal(recv(idle[IDLE - 1], &byte, 1, MSG_DONTWAIT), -1);
    assert_int_equal(recv(idle[1], &byte, 1, MSG_DONTWAIT), 0);
    for (int i = 0; i < IDLE; i++)
        close(idle[i]);
    assert_int_equal(web_stop(server), 0);
}

static void it_answers_only_its_own_host_and_page(void **state) {
    Arena *arena = *state;
    WebServer *server = start(arena, "10min");
    WebReply page = fetch(server, head_for(server, "GET /", ""), "");
    assert_int_equal(page.status, 200);
    assert_contains(page.headers, "default-src 'none'");
    const char *hosts[] = {"localhost", "localhost:1",
                           arena_printf(arena, "site.invalid:%d", server->port),
                           arena_printf(arena, "localhost:%d.site.invalid", server->port)};
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        const char *head = arena_printf(arena, "GET / HTTP/1.1\r\nHost: %s\r\n", hosts[i]);
        expect_refusal(arena, fetch(server, head, ""), 403, "", "only at http://127.0.0.1:");
        const char *origin = arena_printf(arena, "Origin: http://%s\r\n", hosts[i]);
        expect_refusal(arena, fetch(server, head_for(server, "POST /answer", origin), ""), 403, "",
                       "its own page");
    }
    assert_int_equal(fetch(server, "GET / HTTP/1.0\r\n", "").status, 403);
    const char *plain = "Content-Type: text/plain\r\n";
    assert_int_equal(fetch(server, head_for(server, "GET /", "Origin: null\r\n"), "").status, 403);
    assert_int_equal(fetch(server, head_for(server, "POST /answer", plain), "").status, 415);
    assert_int_equal(fetch(server, head_for(server, "POST /upload", plain), "").status, 415);
    assert_int_equal(fetch(server, head_for(server, "GET /answer", ""), "").status, 405);
    assert_int_equal(fetch(server, head_for(server, "OPTIONS /answer", ""), "").status, 405);
    assert_int_equal(web_stop(server), 0);
}

static void a_request_is_limited_in_size(void **state) {
    Arena *arena = *state;
    WebServer *server = start(arena, "10min");
    const char *head = head_for(server, "POST /answer", "Content-Type: application/json\r\n");
    const char *declared = arena_printf(arena, "%sContent-Length: 65537\r\n", head);
    expect_refusal(arena, fetch(server, declared, ""), 413, "", "65536 bytes");
    const char *chunked = arena_printf(arena, "%sTransfer-Encoding: chunked\r\n", head);
    const char *chunks = arena_printf(arena, "10001\r\n%65537s\r\n0\r\n\r\n", small_question);
    expect_refusal(arena, fetch(server, chunked, chunks), 413, "", "65536 bytes");
    assert_int_equal(ask(server, arena_printf(arena, "%65536s", small_question)).status, 200);
    const char *large =
        head_for(server, "POST /upload?name=a",
                 "Content-Type: application/octet-stream\r\nContent-Length: 268435457\r\n");
    expect_refusal(arena, fetch(server, large, ""), 413, "", "256 MiB");
    assert_int_equal(web_stop(server), 0);
}

static pid_t await_child(pid_t parent) {
    pid_t child;
    for (int i = 0; !(child = child_of(parent)) && i < MOST_POLLS; i++)
        usleep(POLL_US);
    assert_true(child > 0);
    return child;
}

static void await_end(pid_t pid) {
    for (int i = 0; process_is_alive(pid) && i < MOST_POLLS; i++)
        usleep(POLL_US);
    assert_false(process_is_alive(pid));
}

static void a_simulation_is_limited_in_time(void **state) {
    WebServer *server = start(*state, "50ms");
    for (int i = 0; i <= SIMULATIONS_AT_ONCE; i++)
        expect_refusal(*state, ask(server, long_question), 504, "", "limit of 50 ms");
    assert_int_equal(child_of(server->pid), 0);
    assert_int_equal(web_stop(server), 0);
}

static void it_outlives_a_simulation_that_dies_or_is_abandoned(void **state) {
    WebServer *server = start(*state, "10min");
    int client = web_send(server, web_question(server, long_question));
    kill(await_child(server->pid), SIGKILL);
    expect_refusal(*state, web_receive(server, client), 500, "", "died");

    client = web_send(server, web_question(server, long_question));
    pid_t simulation = await_child(server->pid), worker = await_child(simulation);
    close(client);
    await_end(simulation);
    await_end(worker);
    assert_int_equal(ask(server, small_question).status, 200);
    assert_int_equal(web_stop(server), 0);
}

/* A request that was answered proves that those sent before it have been read. */
static void it_runs_few_simulations_at_once_and_stops_them_with_itself(void **state) {
    WebServer *server = start(*state, "10min");
    int clients[SIMULATIONS_AT_ONCE];
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        clients[i] = web_send(server, web_question(server, long_question));
        assert_int_equal(fetch(server, head_for(server, "GET /", ""), "").status, 200);
    }
    expect_refusal(*state, ask(server, small_question), 503, "", "running already");
    pid_t simulation = await_child(server->pid);
    assert_int_equal(web_stop(server), 0);
    assert_false(process_is_alive(simulation));
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        close(clients[i]);
}

static void a_port_in_use_is_explained(void **state) {
    WebServer *server = start(*state, "10min");
    ProgramRun second = run_prerun(*state, "ui --port %d", server->port);
    assert_int_equal(second.status, 1);
    assert_contains(second.err, "name another port");
    assert_int_equal(run_prerun(*state, "ui --port 70000").status, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(its_answer_is_that_of_the_command_line),
        ARENA_TEST(a_concurrency_replaces_the_rate_of_a_job),
        ARENA_TEST(errors_name_their_field_in_its_words),
        ARENA_TEST(a_profile_is_offered_for_the_task_of_its_base),
        ARENA_TEST(no_field_leads_to_a_file),
        ARENA_TEST(no_path_inside_an_upload_is_followed),
        ARENA_TEST(an_upload_stays_in_its_folder_and_goes_with_the_server),
        ARENA_TEST(a_topology_keeps_its_own_rates),
        ARENA_TEST(a_job_that_cannot_run_here_is_not_suggested),
        ARENA_TEST(a_dropped_job_keeps_its_gpus_and_its_accumulation),
        ARENA_TEST(a_files_micro_batch_follows_the_count),
        ARENA_TEST(counts_keep_within_what_the_switches_join),
        ARENA_TEST(every_kind_of_gpu_in_a_server_counts),
        ARENA_TEST(both_values_of_a_clash_are_marked),
        ARENA_TEST(what_may_be_meant_otherwise_is_pointed_out),
        ARENA_TEST(what_a_file_needs_is_marked_at_its_field),
        ARENA_TEST(a_trace_of_requests_is_the_whole_load),
        ARENA_TEST(no_count_is_suggested_that_lacks_a_network),
        ARENA_TEST(a_value_that_is_not_used_is_marked),
        ARENA_TEST(a_report_is_shown_in_the_forms_words),
        ARENA_TEST(a_calibration_is_for_the_machine_that_it_is_given_to),
        ARENA_TEST(idle_connections_keep_no_request_waiting),
        ARENA_TEST(it_answers_only_its_own_host_and_page),
        ARENA_TEST(a_request_is_limited_in_size),
        ARENA_TEST(a_simulation_is_limited_in_time),
        ARENA_TEST(it_outlives_a_simulation_that_dies_or_is_abandoned),
        ARENA_TEST(it_runs_few_simulations_at_once_and_stops_them_with_itself),
        ARENA_TEST(a_port_in_use_is_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
