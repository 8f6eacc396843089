#include <string.h>

#include "analysis/measurements/formats.h"
#include "analysis/measurements/nccl/json.h"
#include "base/files/csv.h"
#include "base/files/known.h"
#include "base/files/paste.h"
#include "base/files/signs.h"
#include "base/files/text.h"

enum { MAX_FILE_BYTES = 256 << 20 };

static bool network_log_recognise(const Measurements *file, const char *text) {
    return !file->wanted && (looks_like_nccl_log(text) || nccl_json_recognise(text));
}

static bool network_log_read(Measurements *file, char *text, Error *err) {
    return nccl_log_parse(file->arena, file->path, text, &file->network, err);
}

typedef struct {
    bool (*recognise)(const Measurements *file, const char *text);
    bool (*read)(Measurements *file, char *text, Error *err);
    bool is_job_output; /* which may start with a test of the network */
} Format;

/* The first to recognise a file reads it. One that none does is taken for CSV. */
static const Format formats[] = {
    {probe_log_recognise, probe_log_read, false},
    {megatron_log_recognise, megatron_log_read, true},
    {torchtitan_log_recognise, torchtitan_log_read, true},
    {printed_benchmark_recognise, printed_benchmark_read, true},
    {network_log_recognise, network_log_read, false},
    {saved_benchmark_recognise, saved_benchmark_read, true},
    {aiperf_json_recognise, aiperf_json_read, true},
    {json_table_recognise, json_table_read, false},
    {aiperf_csv_recognise, aiperf_csv_read, true},
};

static const Format *format_of(const Measurements *file, const char *text) {
    /* A question that names its columns takes a .csv at its word, whatever its notes quote. */
    bool is_csv = file->wanted && text_ends_with(file->path, ".csv");
    for (const Format *format = formats; format < formats + COUNT_OF(formats); format++)
        if ((!is_csv || format->read == aiperf_csv_read) && format->recognise(file, text))
            return format;
    return NULL;
}

bool measurements_are_of_workload(const Measurements *file, const char *text) {
    const Format *format = format_of(file, text);
    return format && format->is_job_output;
}

static bool read_any(Measurements *file, Error *err) {
    char *text;
    size_t max_bytes = text_ends_with(file->path, ".csv") ? MAX_CSV_BYTES : MAX_FILE_BYTES;
    if (!file_read_text(file->arena, file->path, max_bytes, &text, err))
        return false;
    if (strchr(text, '\033'))
        paste_strip_colours(text);
    paste_blank_around_json(text);
    const Format *format = format_of(file, text);
    if (!format)
        return csv_table_read(file, err);
    /* DeepSpeed prints a busbw of its own. */
    bool tests_network =
        format->is_job_output && network_log_recognise(file, text) && strstr(text, "out-of-place");
    if (tests_network && !nccl_log_read(file->arena, file->path, &file->network, err))
        return false;
    if (!tests_network || file->kind)
        return format->read(file, text, err);
    result_warn(file->result, "%s: what it tells of a job is used only with --workload.",
                file->path);
    return true;
}

bool measurements_read(Measurements *file, Error *err) {
    if (read_any(file, err))
        return true;
    file_suits(file->path, FOR_MEASUREMENTS, err);
    return false;
}
