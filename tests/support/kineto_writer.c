#include "tests/support/kineto_writer.h"

#include "tests/support/program.h"

KinetoWriter kineto_writer(Arena *arena, int rank, int world_size) {
    return (KinetoWriter){.text = {.arena = arena}, .rank = rank, .world_size = world_size};
}

void write_event(KinetoWriter *writer, const char *category, const char *name, double start_us,
                 double duration_us, const char *args) {
    text_printf(&writer->text,
                "%s{\"ph\": \"X\", \"cat\": \"%s\", \"name\": \"%s\", \"pid\": 1, \"tid\": 1, "
                "\"ts\": %.3f, \"dur\": %.3f, \"args\": {%s}}",
                writer->text.length ? ",\n" : "", category, name, writer->clock_us + start_us,
                duration_us, args);
}

void write_call(KinetoWriter *writer, const char *name, double start_us, double duration_us) {
    write_event(writer, "cuda_runtime", name, start_us, duration_us,
                arena_printf(writer->text.arena, "\"correlation\": %d", ++writer->correlation));
}

void write_launched(KinetoWriter *writer, Launched op) {
    if (op.launch_us >= 0)
        write_call(writer, op.category ? "cudaMemcpyAsync" : "cudaLaunchKernel", op.launch_us, 0);
    else
        writer->correlation++;
    write_event(writer, op.category ? op.category : "kernel", op.name ? op.name : "bf16_gemm",
                op.start_us, op.duration_us,
                arena_printf(writer->text.arena,
                             "\"device\": 0, \"stream\": %d, \"correlation\": %d%s%s", op.stream,
                             writer->correlation, op.args ? ", " : "", op.args ? op.args : ""));
}

const char *collective_args(Arena *arena, const char *name, double bytes, const char *ranks,
                            const char *description) {
    return arena_printf(
        arena,
        "\"Collective name\": \"%s\", \"In msg nelems\": %.0f, \"dtype\": \"Byte\", "
        "\"Process Group Name\": \"g\", \"Process Group Ranks\": \"[%s]\", "
        "\"Process Group Description\": \"%s\"",
        name, bytes, ranks, description);
}

void write_stream_wait(KinetoWriter *writer, int waiting, int awaited, double at_us) {
    write_call(writer, "cudaEventRecord", at_us, 0);
    write_call(writer, "cudaStreamWaitEvent", at_us, 0);
    if (writer->states_waits)
        write_event(
            writer, "cuda_sync", "Stream Wait Event", at_us, 0,
            arena_printf(writer->text.arena,
                         "\"wait_on_stream\": %d, \"wait_on_cuda_event_record_corr_id\": %d, "
                         "\"stream\": %d, \"correlation\": %d, \"device\": 0",
                         awaited, writer->correlation - 1, waiting, writer->correlation));
}

const char *kineto_save(KinetoWriter *writer) {
    Arena *arena = writer->text.arena;
    scratch_file(arena, arena_printf(arena, "rank-%d.json", writer->rank),
                 arena_printf(arena,
                              "{\"deviceProperties\": [{\"name\": \"NVIDIA A100-SXM4-80GB\"}],\n"
                              "\"traceEvents\": [\n%s\n],\n\"distributedInfo\": {\"rank\": %d, "
                              "\"world_size\": %d}}\n",
                              text_chars(&writer->text), writer->rank, writer->world_size));
    return scratch_file(arena, "", NULL);
}
