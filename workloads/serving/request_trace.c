#include "workloads/serving/request_trace.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/files/csv.h"
#include "base/files/known.h"
#include "base/files/text.h"
#include "base/json/json.h"

enum { MAX_TRACE_BYTES = 1 << 29, MOONCAKE_BLOCK_TOKENS = 512 };

/* Azure's, BurstGPT's, Vidur's, Mooncake's and our own. */
#define INPUT_NAMES                                                                                \
    "ContextTokens", "Request tokens", "num_prefill_tokens", "input_length", "input_tokens"
#define OUTPUT_NAMES                                                                               \
    "GeneratedTokens", "Response tokens", "num_decode_tokens", "output_length", "output_tokens"
#define TIME_NAMES "timestamp", "arrived_at", "arrival_s"

typedef struct {
    const char *name;
    double per_s;
} TimeKey;

/* Of JSON lines; Mooncake's is first. */
static const TimeKey time_keys[] = {{"timestamp", 1e3},
                                    {"arrival_s", 1},
                                    {"arrived_at", 1},
                                    {"arrival_ms", 1e3},
                                    {"arrival_time_ns", 1e9}};

typedef struct {
    Arena *arena;
    const char *path;
    int line;
    RequestTrace *trace;
    Error *err;
    const TimeKey *time; /* of the first line, or NULL */
    bool has_fractions;  /* in its values */
} Reader;

static bool refuse(const Reader *reader, const char *message) {
    return BAD_INPUT(reader->err, reader->path,
                     arena_printf(reader->arena, "line %d", reader->line), "%s", message);
}

static bool is_length(double tokens) {
    return tokens >= 0 && tokens <= MAX_REQUEST_TOKENS && tokens == floor(tokens);
}

static bool add_row(const Reader *reader, RequestShape row, double input, double output) {
    RequestTrace *trace = reader->trace;
    if (!is_length(input) || !is_length(output))
        return refuse(reader, "give the prompt's and the output's length as whole numbers of "
                              "tokens, up to 10 million");
    if (!(fabs(row.arrival_s) < 1e12))
        return refuse(reader, "give the time in seconds, or as in 2023-11-16 18:17:03.98");
    if (trace->rows.count == MAX_REQUESTS && input > 0 && output > 0)
        return refuse(reader, "a trace may have 5 million requests; cut it short");
    row.input_tokens = (int)input;
    row.output_tokens = (int)output;
    if (input == 0 || output == 0)
        trace->skipped++;
    else
        *LIST_PUSH(reader->arena, &trace->rows) = row;
    return true;
}

/* Seconds from 2020, which keeps microseconds exact; NAN for what is not a date and a time. */
static double date_seconds(const char *text) {
    const time_t epoch = 1577836800;
    struct tm date = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &date);
    if (!rest || !*rest || !(rest = strptime(rest + 1, "%H:%M:%S", &date)))
        return NAN;
    double fraction = 0;
    if (*rest == '.' || *rest == ',')
        for (double place = 0.1; *++rest >= '0' && *rest <= '9';) {
            fraction += place * (*rest - '0');
            place /= 10;
        }
    if (*rest && !(rest = strptime(rest, "%z", &date)))
        return NAN;
    long offset_s = date.tm_gmtoff;
    return *rest ? NAN : (double)(timegm(&date) - epoch - offset_s) + fraction;
}

static const char *first_column(const Csv *csv, const char *const *names) {
    while (*names && !csv_has_column(csv, *names))
        names++;
    return *names;
}

static bool read_table(Reader *reader) {
    static const char *const known[] = {INPUT_NAMES, OUTPUT_NAMES, TIME_NAMES, NULL};
    Csv *csv;
    if (!csv_read(reader->arena, reader->path, known, &csv, reader->err))
        return false;
    const char *inputs = first_column(csv, (const char *const[]){INPUT_NAMES, NULL});
    const char *outputs = first_column(csv, (const char *const[]){OUTPUT_NAMES, NULL});
    const char *times = first_column(csv, (const char *const[]){TIME_NAMES, NULL});
    if (!inputs || !outputs)
        return BAD_INPUT(reader->err, reader->path, NULL,
                         "no column has the %s lengths; name one %s_tokens",
                         inputs ? "output" : "prompt", inputs ? "output" : "input");
    reader->trace->timed = times != NULL;
    for (size_t i = 0; i < csv_row_count(csv); i++) {
        reader->line = csv_line(csv, i);
        RequestShape row = {0};
        double input, output;
        bool dated = times && strchr(csv_text(csv, i, times), ':');
        if (dated)
            row.arrival_s = date_seconds(csv_text(csv, i, times));
        if ((times && !dated && !csv_number(csv, i, times, &row.arrival_s, reader->err)) ||
            !csv_number(csv, i, inputs, &input, reader->err) ||
            !csv_number(csv, i, outputs, &output, reader->err) ||
            !add_row(reader, row, input, output))
            return false;
    }
    return true;
}

static bool read_blocks(const Reader *reader, const cJSON *ids, RequestShape *row) {
    if (!ids)
        return true;
    uint64_t *blocks = ARENA_ARRAY(reader->arena, uint64_t, cJSON_GetArraySize(ids));
    const cJSON *id = cJSON_IsArray(ids) ? ids->child : NULL;
    for (; id && cJSON_IsNumber(id); id = id->next)
        memcpy(&blocks[row->block_count++], &id->valuedouble, sizeof *blocks);
    row->blocks = blocks;
    return (cJSON_IsArray(ids) && !id) || refuse(reader, "give hash_ids as a list of numbers");
}

/* The member that has the time of arrival, or NULL. */
static const TimeKey *time_key_of(const cJSON *json) {
    for (size_t i = 0; i < COUNT_OF(time_keys); i++)
        if (json_member(json, time_keys[i].name))
            return &time_keys[i];
    return NULL;
}

static bool check_no_time(const Reader *reader, const cJSON *json) {
    for (const cJSON *member = json->child; member; member = member->next)
        if (strcasestr(member->string, "arriv") || strcasestr(member->string, "timestamp"))
            return refuse(
                reader, arena_printf(
                            reader->arena,
                            "the unit of \"%s\" is not known; rename it to arrival_s or arrival_ms",
                            member->string));
    return true;
}

static bool read_object(Reader *reader, const cJSON *json) {
    const TimeKey *time = time_key_of(json);
    if (reader->trace->rows.count == 0) {
        reader->time = time;
        reader->trace->timed = time != NULL;
        if (!time && !check_no_time(reader, json))
            return false;
    }
    if (time != reader->time)
        return refuse(reader, "give a timestamp on every line, under one name, or on none");
    double ticks = time ? cJSON_GetNumberValue(json_member(json, time->name)) : 0;
    reader->has_fractions |= ticks != floor(ticks);
    RequestShape row = {.arrival_s = time ? ticks / time->per_s : 0};
    const cJSON *input = json_member(json, "input_length");
    const cJSON *output = json_member(json, "output_length");
    if (!input || !output)
        return refuse(reader, "give each request an input_length and an output_length");
    return read_blocks(reader, json_member(json, "hash_ids"), &row) &&
           add_row(reader, row, cJSON_GetNumberValue(input), cJSON_GetNumberValue(output));
}

/* Mooncake's blocks have 512 tokens and others' fewer: the size is the largest power of two at
 * which no prompt names more blocks than it has. Only full blocks are shared. Returns 0 if none has
 * any. */
static int size_blocks(RequestTrace *trace) {
    RequestShape *rows = trace->rows.items, *end = rows + trace->rows.count;
    int tokens = MOONCAKE_BLOCK_TOKENS;
    bool any = false;
    for (const RequestShape *row = rows; row < end; row++) {
        any |= row->block_count > 0;
        while (tokens > 1 && (double)(row->block_count - 1) * tokens > row->input_tokens)
            tokens /= 2;
    }
    for (RequestShape *row = rows; any && row < end; row++) {
        row->block_tokens = tokens;
        row->block_count = (int)fmin(row->block_count, floor((double)row->input_tokens / tokens));
    }
    return any ? tokens : 0;
}

/* Mooncake's `timestamp` is in whole milliseconds. Other traces use that name for seconds. */
static bool finish_lines(const Reader *reader) {
    bool is_mooncake = size_blocks(reader->trace) == MOONCAKE_BLOCK_TOKENS;
    return is_mooncake || reader->time != time_keys || !reader->has_fractions ||
           BAD_INPUT(reader->err, reader->path, "timestamp",
                     "has fractions, so its unit may be seconds or milliseconds; rename it to "
                     "arrival_s or arrival_ms");
}

static bool read_lines(Reader *reader, char *text) {
    for (const char *line; (line = next_line(&text));) {
        reader->line++;
        if (!line[strspn(line, " \t")])
            continue;
        cJSON *json = cJSON_ParseWithOpts(line, NULL, true);
        bool ok = cJSON_IsObject(json) ? read_object(reader, json)
                                       : refuse(reader, "write one whole JSON object on each line");
        cJSON_Delete(json);
        if (!ok)
            return false;
    }
    return finish_lines(reader);
}

static int by_arrival(const void *a, const void *b) {
    const RequestShape *first = *(const RequestShape *const *)a;
    const RequestShape *second = *(const RequestShape *const *)b;
    if (first->arrival_s != second->arrival_s)
        return first->arrival_s < second->arrival_s ? -1 : 1;
    return first < second ? -1 : 1; /* rows of one array: the file's order */
}

static void sort_from_zero(Arena *arena, RequestTrace *trace) {
    size_t count = trace->rows.count;
    const RequestShape *rows = arena_copy(arena, trace->rows.items, count, sizeof *rows);
    const RequestShape **order = ARENA_ARRAY(arena, const RequestShape *, count);
    for (size_t i = 0; i < count; i++)
        order[i] = &rows[i];
    qsort(order, count, sizeof *order, by_arrival);
    for (size_t i = 0; i < count; i++) {
        trace->rows.items[i] = *order[i];
        trace->rows.items[i].arrival_s -= order[0]->arrival_s;
    }
}

bool request_trace_read(Arena *arena, const char *path, RequestTrace *out, Error *err) {
    *out = (RequestTrace){0};
    Reader reader = {.arena = arena, .path = path, .trace = out, .err = err};
    char *text;
    if (!file_read_text(arena, path, MAX_TRACE_BYTES, &text, err))
        return false;
    char first = text[strspn(text, " \t\n")];
    if (!(first == '{' || first == '[' ? read_lines(&reader, text) : read_table(&reader))) {
        file_suits(path, FOR_REQUESTS, err);
        return false;
    }
    if (out->rows.count == 0)
        return BAD_INPUT(err, path, NULL,
                         "the trace has no request with a prompt and an output; add some rows");
    sort_from_zero(arena, out);
    return true;
}
