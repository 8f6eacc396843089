#include "analysis/measurements/formats.h"
#include "base/files/known.h"
#include "base/files/text.h"

enum { MAX_FILE_BYTES = 256 << 20 };

static bool network_log_recognise(const Measurements *file, const char *text) {
    return !file->wanted && nccl_log_recognise(text);
}

static bool network_log_read(Measurements *file, char *text, Error *err) {
    return nccl_log_parse(file->arena, file->path, text, &file->network, err);
}

/* The first to recognise a file reads it. One that none does is taken for CSV. */
static const struct {
    bool (*recognise)(const Measurements *file, const char *text);
    bool (*read)(Measurements *file, char *text, Error *err);
} formats[] = {
    {probe_log_recognise, probe_log_read},
    {megatron_log_recognise, megatron_log_read},
    {network_log_recognise, network_log_read},
    {json_table_recognise, json_table_read},
};

static bool read_any(Measurements *file, Error *err) {
    /* A question that names its columns takes a .csv at its word, whatever its notes quote. */
    if (file->wanted && text_ends_with(file->path, ".csv"))
        return csv_table_read(file, err);
    char *text;
    if (!file_read_text(file->arena, file->path, MAX_FILE_BYTES, &text, err))
        return false;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].recognise(file, text))
            return formats[i].read(file, text, err);
    return csv_table_read(file, err);
}

bool measurements_read(Measurements *file, Error *err) {
    if (read_any(file, err))
        return true;
    file_suits(file->path, FOR_MEASUREMENTS, err);
    return false;
}
