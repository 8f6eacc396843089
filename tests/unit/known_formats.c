/* A file in the wrong place is refused by its format's name, wherever it is given. */
#include <stdio.h>
#include <string.h>

#include "analysis/measurements/formats.h"
#include "base/files/known.h"
#include "base/json/presets.h"
#include "platforms/platform.h"
#include "run/prepare.h"
#include "tests/support/check.h"
#include "tests/support/program.h"
#include "traces/recording.h"
#include "workloads/serving/request_trace.h"

static bool try_as(Arena *arena, const char *path, FileUse use, Error *err) {
    Source source = preset_reference(arena, path);
    switch (use) {
    case FOR_WORKLOAD:
        return case_load_workload(arena, &(Case){0}, path, err);
    case FOR_MODEL:
        return preset_resolve(arena, "models", source, &source, err);
    case FOR_SOFTWARE:
        return preset_resolve(arena, "software", source, &source, err);
    case FOR_DEVICE:
        return preset_resolve(arena, "devices", source, &source, err);
    case FOR_PLATFORM:
        return platform_source(arena, path, &source, err) &&
               platform_parse(arena, source, &(Platform){0}, err);
    case FOR_MEASUREMENTS:
        return measurements_read(&(Measurements){arena, path, .result = result_new(arena)}, err);
    case FOR_NCCL_LOG:
        return nccl_log_read(arena, path, &(NcclLog){0}, err);
    case FOR_REQUESTS:
        return request_trace_read(arena, path, &(RequestTrace){0}, err);
    case FOR_TRACE:
        return recording_read(arena, path, (StepChoice){0}, &(Recording){0}, err);
    default:
        return file_suits_as_json(path, use, err);
    }
}

#define BYTES(text) text, sizeof(text) - 1

static void every_input_names_the_format(void **state) {
    static const struct {
        const char *name, *bytes;
        size_t length;
        const char *told;
        unsigned uses;
    } files[] = {
        {"a.xplane.pb", BYTES("\n\017\022\r/device:GPU:0"), "XPlane", 0},
        {"a.nsys-rep", BYTES("anything"), "nsys export --type sqlite", 0},
        {"a.json", BYTES("{\1\0\0\0\0\0\0{\"__metadata__\":"), "safetensors", 0},
        {"b", BYTES("GGUF\3\0\0\0"), "GGUF", 0},
        {"c", BYTES("\x80\4\x95\1\0"), "pickle", 0},
        {"d.csv", BYTES("PAR1\x15\4\x15"), "Parquet", 0},
        {"e.csv", BYTES("PK\3\4\0\0xl/workbook.xml"), "Excel workbook", 0},
        {"f", BYTES("PK\3\4\0\0archive/data.pkl"), "PyTorch checkpoint", 0},
        {"g", BYTES("PK\3\4\0\0rank-0.json"), "zip archive", 0},
        {"h", BYTES("%PDF-1.7\n%\xe2\xe3\n"), "PDF", 0},
        {"i.json", BYTES("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull", 0},
        {"j.xml", BYTES("<system version=\"1\"><cpu numaid=\"0\"/></system>"), "NCCL", 0},
        {"k.json", BYTES("{\"format\": 1, \"warnings\": [], \"gpus\": 8}"), "result of prerun", 0},
        {"l.json", BYTES("\xef\xbb\xbf{\"Device\": \"h200\"}"), "is a platform", FOR_PLATFORM},
        {"m.json", BYTES("{\"stragglers\": [{\"model\": 1}]}"), "is a scenario", FOR_SCENARIO},
        {"n.json", BYTES("{\"model\": \"llama3-8b\"}"), "is a workload", FOR_WORKLOAD},
        {"o.json", BYTES("{\"device\": \"h200\", \"tuning\": {}}"), "is a calibration",
         FOR_CALIBRATION | FOR_PLATFORM},
        {"p.json", BYTES("{\"model_type\": \"llama\"}"), "Hugging Face", FOR_MODEL},
        {"q.jsonl", BYTES("{\"input_length\": 5}\n{\"input_length\": 6}\n"), "trace of requests",
         FOR_REQUESTS},
        {"r.json", BYTES("{\"schemaVersion\": 1, \"traceEvents\": [{"), "PyTorch profiler",
         FOR_TRACE | FOR_WORKLOAD | FOR_MEASUREMENTS},
        {"s", BYTES("# size count type time algbw busbw\n"), "is an nccl-tests log",
         FOR_MEASUREMENTS | FOR_NCCL_LOG},
        {"t", BYTES("SwitchName=s0 Nodes=n[1-4]\n"), "is Slurm's topology.conf", FOR_PLATFORM},
        {"u", BYTES("switchname = s0 nodes = n[1-4]\n"), "is Slurm's topology.conf", FOR_PLATFORM},
        {"w.yaml", BYTES("model_name_or_path: m\nfinetuning_type: lora\ndeepspeed: z3.json\n"),
         "config of LLaMA-Factory", 0},
        {"x.yml", BYTES("base_model: m\nsequence_len: 4096\nmicro_batch_size: 2\n"),
         "config of Axolotl", 0},
        {"y.yaml", BYTES("services:\n  web:\n    image: i\n"), "Docker Compose file", 0},
        {"z.yaml", BYTES("services:\n  llm:\n    image: i\n    command: vllm serve m -tp 2\n"),
         "Docker Compose file", 0},
        {"aa.yaml", BYTES("model:\n  _target_: nemo_automodel.Model.from_pretrained\n"),
         "NeMo AutoModel", 0},
        {"ab.yaml",
         BYTES("policy:\n  train_global_batch_size: 8\n  megatron_cfg:\n"
               "    tensor_model_parallel_size: 2\n"),
         "NeMo RL", 0},
        {"ac.json", BYTES("{\"peft_type\": \"LORA\", \"r\": 8}"), "workload.lora.rank", 0},
        {"v", BYTES("step: 2 loss: 9.1 wps: 6,400\n"), "is a torchtitan log", FOR_MEASUREMENTS},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const char *path = scratch_file(*state, files[i].name, NULL);
        FILE *file = fopen(path, "wb");
        assert_int_equal(fwrite(files[i].bytes, 1, files[i].length, file), files[i].length);
        assert_int_equal(fclose(file), 0);
        for (unsigned use = FOR_WORKLOAD; use <= FOR_MERGE; use *= 2) {
            Error err;
            if (files[i].uses & use) {
                assert_ok(file_suits(path, use, &err), &err);
                continue;
            }
            assert_false(try_as(*state, path, use, &err));
            assert_int_equal(err.status, STATUS_BAD_INPUT);
            assert_contains(error_reason(&err), files[i].told);
        }
    }
}

static void every_preset_suits_its_own_place(void **state) {
    static const FileUse uses[] = {FOR_WORKLOAD, FOR_MODEL, FOR_PLATFORM, FOR_DEVICE, FOR_SOFTWARE};
    for (size_t kind = 0; kind < COUNT_OF(uses); kind++) {
        TextList names = preset_names(*state, preset_kinds[kind]);
        for (size_t i = 0; i < names.count; i++) {
            const char *text = preset_text(preset_kinds[kind], names.items[i]);
            const KnownFormat *format = known_format("", text, strlen(text), uses[kind]);
            assert_true(format ? format->uses & uses[kind] : strstr(text, "\"base\"") != NULL);
        }
    }
}

static void a_slip_in_the_right_kind_of_file_keeps_its_own_message(void **state) {
    static const struct {
        const char *name, *text;
        FileUse use;
        const char *told;
    } files[] = {
        {"a.json", "{\"base\": \"dgx-h100\", \"tflops\": 5}", FOR_PLATFORM, "unknown key"},
        {"b.json", "{\"device\": \"h200\", \"model\": 1}", FOR_PLATFORM, "unknown key"},
        {"c.json", "{\"device\": \"h200\",}", FOR_PLATFORM, "remove the comma"},
        {"d.csv", "PAR1 cluster\ngpus,step_time_s\n8,fast\n", FOR_MEASUREMENTS, "line 3"},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        Error err;
        assert_false(
            try_as(*state, scratch_file(*state, files[i].name, files[i].text), files[i].use, &err));
        assert_contains(err.message, files[i].told);
    }
}

static void infinity_is_read_only_where_python_may_have_written_it(void **state) {
    const char *config = "{\"model_type\": \"llama\", \"time_step_limit\": [0.0, Infinity]}";
    const char *job = arena_printf(*state, "{\"model\": %s}", config);
    Error err;
    assert_ok(try_as(*state, scratch_file(*state, "config.json", config), FOR_MODEL, &err), &err);
    assert_ok(try_as(*state, scratch_file(*state, "job.json", job), FOR_WORKLOAD, &err), &err);
    assert_ok(try_as(*state, job, FOR_WORKLOAD, &err), &err);
    assert_ok(case_set(*state, &(Case){0}, "workload.model", config, &err), &err);
    assert_false(case_set(*state, &(Case){0}, "platform.device", config, &err));
    assert_contains(err.message, "write a finite number");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(every_input_names_the_format),
        ARENA_TEST(every_preset_suits_its_own_place),
        ARENA_TEST(a_slip_in_the_right_kind_of_file_keeps_its_own_message),
        ARENA_TEST(infinity_is_read_only_where_python_may_have_written_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
