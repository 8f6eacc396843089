#include "workloads/serving/request_trace.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/files/csv.h"
#include "base/files/known.h"
#include "base/files/paste.h"
#include "base/files/text.h"
#include "base/json/python.h"
#include "base/text.h"
#include "workloads/serving/arrival_times.h"

enum { MAX_TRACE_BYTES = 1 << 29, MOONCAKE_BLOCK_TOKENS = 512, MAX_WATCHED_KEYS = 64 };

/* Mooncake's, BurstGPT's, Vidur's, Azure's, our own, Splitwise's and other common ones. */
#define INPUT_NAMES                                                                                \
    "input_length", "Request tokens", "num_prefill_tokens", "ContextTokens", "input_tokens",       \
        "input_toks", "input_len", "prompt_tokens", "prompt_len", "prompt_length", "isl",          \
        "Context tokens", "prompt_size"
#define OUTPUT_NAMES                                                                               \
    "output_length", "Response tokens", "num_decode_tokens", "GeneratedTokens", "output_tokens",   \
        "output_toks", "output_len", "completion_tokens", "osl", "Generated tokens", "token_size"
enum { NAMED_AS_MOONCAKE, NAMED_AS_BURSTGPT, NAMED_AS_VIDUR };

static const char *const input_names[] = {INPUT_NAMES, NULL}, *const output_names[] = {OUTPUT_NAMES,
                                                                                       NULL};

/* Another key of a trace that seems to have no times. */
typedef struct {
    const char *name;
    bool is_timely;
    Course course;
} Watched;

typedef struct {
    Arena *arena;
    const char *path;
    int line;
    RequestTrace *trace;
    Error *err;
    bool is_list, is_json;
    const char *input_key, *output_key;
    TimeKey time;          /* of trace->time_key */
    Course course;         /* of the same */
    int key_count;         /* of the first row */
    size_t dates, numbers; /* among the times */
    bool has_fractions;
    LIST(Watched) watched;
} Reader;

static bool refuse(const Reader *reader, const char *message) {
    return BAD_INPUT(
        reader->err, reader->path,
        arena_printf(reader->arena, "%s %d", reader->is_list ? "item" : "line", reader->line), "%s",
        message);
}

static bool is_length(double tokens) {
    return tokens >= 0 && tokens <= MAX_REQUEST_TOKENS && tokens == floor(tokens);
}

static bool add_row(const Reader *reader, RequestShape row, double input, double output) {
    RequestTrace *trace = reader->trace;
    if (!is_length(input) || !is_length(output))
        return refuse(reader, "give the prompt's and the output's length as whole numbers of "
                              "tokens, up to 10 million");
    if (!(fabs(row.arrival_s) < 1e20) || (reader->dates > 0 && reader->numbers > 0))
        return refuse(reader,
                      "give every time as a number, or every one as in 2023-11-16 18:17:03.98");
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

static const char *first_among(TextList keys, const char *const *names) {
    for (; *names; names++)
        for (size_t i = 0; i < keys.count; i++)
            if (names_match(keys.items[i], *names))
                return keys.items[i];
    return NULL;
}

static void leave_unread(RequestTrace *trace, const char *key) {
    trace->time_key = key;
    trace->doubt = TIMES_UNREAD;
}

/* Keys that the rows outlive. */
static void choose_keys(Reader *reader, TextList keys) {
    RequestTrace *trace = reader->trace;
    reader->input_key = first_among(keys, input_names);
    reader->output_key = first_among(keys, output_names);
    reader->key_count = (int)keys.count;
    for (size_t i = 0; i < keys.count; i++) {
        TimeKey key = time_key_named(keys.items[i]);
        if (2 * key.sureness + (key.sureness && key.per_s > 0) >
            2 * reader->time.sureness + (reader->time.per_s > 0)) {
            reader->time = key;
            trace->time_key = keys.items[i];
            trace->timed = true;
        }
    }
    for (size_t i = 0; !trace->timed && i < keys.count && i < MAX_WATCHED_KEYS; i++) {
        const char *name = keys.items[i];
        TimeKey key = time_key_named(name);
        if (key.is_gap || strcasestr(name, "arriv") || strcasestr(name, "timestamp"))
            leave_unread(trace, name);
        else if (!key.is_tally && name != reader->input_key && name != reader->output_key)
            *LIST_PUSH(reader->arena, &reader->watched) =
                (Watched){.name = name, .is_timely = key.is_timely};
    }
}

/* A prompt's text may mention a time. */
static bool is_clock_cell(const char *text) {
    enum { LONGEST_DATE = 40 };
    return strnlen(text, LONGEST_DATE + 1) <= LONGEST_DATE && holds_clock(text);
}

static double note_time(Reader *reader, double value, bool is_date) {
    course_add(&reader->course, value);
    reader->dates += is_date;
    reader->numbers += !is_date;
    reader->has_fractions |= value != floor(value);
    return value;
}

static bool read_cell(const Csv *csv, size_t row, const char *column, double *out, bool *is_date,
                      Error *err) {
    const char *text = csv_text(csv, row, column);
    *is_date = strchr(text, ':') || (strspn(text, "0123456789") == 4 && text[4] == '-');
    *out = *is_date ? date_seconds(text) : NAN;
    return *is_date || csv_number(csv, row, column, out, err);
}

static bool read_table_row(Reader *reader, const Csv *csv, size_t row) {
    double input, output, time = 0;
    bool is_date = false;
    reader->line = csv_line(csv, row);
    for (size_t i = 0; i < reader->watched.count; i++) {
        Watched *key = &reader->watched.items[i];
        if (!key->course.has_gaps || key->course.count > 0)
            course_add(&key->course,
                       read_cell(csv, row, key->name, &time, &is_date, reader->err) ? time : NAN);
    }
    bool is_timed = reader->trace->timed;
    return (!is_timed ||
            read_cell(csv, row, reader->trace->time_key, &time, &is_date, reader->err)) &&
           csv_number(csv, row, reader->input_key, &input, reader->err) &&
           csv_number(csv, row, reader->output_key, &output, reader->err) &&
           add_row(reader,
                   (RequestShape){.arrival_s = is_timed ? note_time(reader, time, is_date) : 0},
                   input, output);
}

static bool read_table(Reader *reader) {
    static const char *const known[] = {INPUT_NAMES, OUTPUT_NAMES, "timestamp", "arrival_s", NULL};
    Csv *csv;
    if (!csv_read(reader->arena, reader->path, known, &csv, reader->err))
        return false;
    TextList columns = {0};
    for (size_t i = 0; i < csv_column_count(csv); i++)
        *LIST_PUSH(reader->arena, &columns) = csv_column_name(csv, i);
    choose_keys(reader, columns);
    for (size_t i = 0; !reader->trace->timed && csv_row_count(csv) > 0 && i < columns.count; i++)
        if (is_clock_cell(csv_text(csv, 0, columns.items[i])))
            leave_unread(reader->trace, columns.items[i]);
    if (!reader->input_key || !reader->output_key)
        return BAD_INPUT(
            reader->err, reader->path, NULL, "no column has the %s lengths; name one %s_tokens",
            reader->input_key ? "output" : "prompt", reader->input_key ? "output" : "input");
    for (size_t i = 0; i < csv_row_count(csv); i++)
        if (!read_table_row(reader, csv, i))
            return false;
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

static double member_value(const cJSON *json, const char *key, bool *is_date) {
    const cJSON *member = key ? json_member(json, key) : NULL;
    const char *text = cJSON_GetStringValue(member);
    *is_date = text && strchr(text, ':');
    return *is_date ? date_seconds(text)
           : text   ? json_given_number(member, "")
                    : cJSON_GetNumberValue(member);
}

static bool has_time(const cJSON *json) {
    for (const cJSON *member = json->child; member; member = member->next)
        if (time_key_named(member->string).sureness > 0)
            return true;
    return false;
}

static void look_for_hidden_times(const Reader *reader, const cJSON *json) {
    for (const cJSON *member = json->child; member && !reader->trace->timed; member = member->next)
        if (cJSON_IsObject(member) ? has_time(member)
                                   : cJSON_IsString(member) && is_clock_cell(member->valuestring))
            leave_unread(reader->trace, arena_printf(reader->arena, "%s", member->string));
}

static bool read_object(Reader *reader, const cJSON *json) {
    RequestTrace *trace = reader->trace;
    if (!json || !cJSON_IsObject(json))
        return refuse(reader, "write one whole JSON object on each line");
    TextList keys = {0};
    for (const cJSON *member = json->child; member && !reader->key_count; member = member->next)
        *LIST_PUSH(reader->arena, &keys) = arena_printf(reader->arena, "%s", member->string);
    if (!reader->key_count) {
        choose_keys(reader, keys);
        look_for_hidden_times(reader, json);
    }
    if (trace->timed ? !json_member(json, trace->time_key)
                     : cJSON_GetArraySize(json) != reader->key_count && has_time(json))
        return refuse(reader, "give a timestamp on every line, under one name, or on none");
    bool is_date;
    for (size_t i = 0; i < reader->watched.count; i++)
        course_add(&reader->watched.items[i].course,
                   member_value(json, reader->watched.items[i].name, &is_date));
    double time = trace->timed ? member_value(json, trace->time_key, &is_date) : 0;
    RequestShape row = {.arrival_s = trace->timed ? note_time(reader, time, is_date) : 0};
    if (!reader->input_key || !reader->output_key || !json_member(json, reader->input_key) ||
        !json_member(json, reader->output_key))
        return refuse(reader, "give each request an input_length and an output_length");
    return read_blocks(reader, json_member(json, "hash_ids"), &row) &&
           add_row(reader, row, member_value(json, reader->input_key, &is_date),
                   member_value(json, reader->output_key, &is_date));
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

/* Python writes NaN for what it lacks, often under a key that is not read. */
static bool read_unusual_line(Reader *reader, const char *line) {
    Arena *scratch = arena_new();
    cJSON *json = NULL;
    bool is_json = json_parse_python(scratch, line, NULL, &json, &(Error){0});
    bool ok = read_object(reader, is_json ? json : NULL);
    arena_free(scratch);
    return ok;
}

static bool read_lines(Reader *reader, char *text) {
    for (const char *line; (line = next_line(&text));) {
        reader->line++;
        if (!line[strspn(line, " \t")])
            continue;
        cJSON *json = cJSON_ParseWithOpts(line, NULL, true);
        bool ok = json ? read_object(reader, json) : read_unusual_line(reader, line);
        cJSON_Delete(json);
        if (!ok)
            return false;
    }
    return true;
}

static bool read_list(Reader *reader) {
    cJSON *list;
    const cJSON *item;
    if (!json_read_python(reader->arena, reader->path, &list, reader->err))
        return false;
    reader->is_list = true;
    cJSON_ArrayForEach (item, list) {
        if (!read_object(reader, item))
            return false;
        reader->line++;
    }
    return true;
}

static int by_arrival(const void *a, const void *b) {
    const RequestShape *first = *(const RequestShape *const *)a;
    const RequestShape *second = *(const RequestShape *const *)b;
    if (first->arrival_s != second->arrival_s)
        return first->arrival_s < second->arrival_s ? -1 : 1;
    return first < second ? -1 : 1; /* rows of one array: the file's order */
}

static void sort_by_arrival(Arena *arena, RequestTrace *trace) {
    size_t count = trace->rows.count;
    const RequestShape *rows = arena_copy(arena, trace->rows.items, count, sizeof *rows);
    const RequestShape **order = ARENA_ARRAY(arena, const RequestShape *, count);
    for (size_t i = 0; i < count; i++)
        order[i] = &rows[i];
    qsort(order, count, sizeof *order, by_arrival);
    for (size_t i = 0; i < count; i++)
        trace->rows.items[i] = *order[i];
}

static TraceForm form_of(const Reader *reader, int block_tokens) {
    int named_as = name_index(reader->input_key, input_names);
    bool is_stamp = names_match(reader->trace->time_key, "timestamp");
    if ((named_as == NAMED_AS_BURSTGPT && is_stamp) ||
        (named_as == NAMED_AS_VIDUR && names_match(reader->trace->time_key, "arrived_at")))
        return FORM_IN_SECONDS;
    if (named_as != NAMED_AS_MOONCAKE || !is_stamp || !reader->is_json)
        return FORM_OTHER;
    return block_tokens == MOONCAKE_BLOCK_TOKENS ? FORM_MOONCAKE
           : block_tokens == 0                   ? FORM_MOONCAKE_KEYS
                                                 : FORM_OTHER;
}

/* From the numbers as written to seconds after the first arrival. */
static bool settle_times(const Reader *reader, int block_tokens) {
    RequestTrace *trace = reader->trace;
    for (size_t i = 0; i < reader->watched.count; i++) {
        Watched key = reader->watched.items[i];
        if (course_is_like_time(&key.course) &&
            (key.is_timely || !course_counts_by_one(&key.course)))
            leave_unread(trace, key.name);
    }
    /* A plain "time" that goes up and down is as likely to be how long each request took. */
    if (reader->time.sureness == 1 && reader->numbers > 0 && reader->course.falls &&
        !course_is_like_time(&reader->course)) {
        trace->timed = false;
        leave_unread(trace, trace->time_key);
    }
    if (!trace->timed)
        return true;
    RequestShape *rows = trace->rows.items;
    Ticks ticks = {rows[0].arrival_s, rows[trace->rows.count - 1].arrival_s,
                   (double)trace->rows.count, reader->has_fractions};
    if (reader->numbers > 0 && reader->time.per_s > 0 &&
        unix_ticks_per_s(ticks.first, ticks.last) > reader->time.per_s)
        return BAD_INPUT(reader->err, reader->path, trace->time_key,
                         "holds Unix times in a finer unit than it names; rename it to timestamp");
    bool is_assumed = false;
    double per_s = reader->dates > 0 ? 1
                   : reader->time.per_s > 0
                       ? reader->time.per_s
                       : ticks_per_s(form_of(reader, block_tokens), ticks, &is_assumed);
    trace->doubt = per_s == 0 ? TIMES_WITHOUT_UNIT : is_assumed ? TIMES_ASSUMED_MS : TIMES_SURE;
    for (size_t i = 0; i < trace->rows.count; i++)
        rows[i].arrival_s = (rows[i].arrival_s - ticks.first) / fmax(per_s, 1);
    return per_s == 0 || rows[trace->rows.count - 1].arrival_s < 1e9 ||
           BAD_INPUT(reader->err, reader->path, trace->time_key,
                     "spans over 30 years; check its unit, and that no time is missing");
}

bool request_trace_read(Arena *arena, const char *path, RequestTrace *out, Error *err) {
    *out = (RequestTrace){0};
    Reader reader = {.arena = arena, .path = path, .trace = out, .err = err};
    char *text;
    if (!file_read_text(arena, path, MAX_TRACE_BYTES, &text, err))
        return false;
    paste_blank_around_json(text);
    const char *first = text + strspn(text, " \t\n");
    bool is_list = *first == '[' && first[1 + strspn(first + 1, " \t\n")] == '{';
    reader.is_json = is_list || *first == '{';
    if (!(is_list          ? read_list(&reader)
          : reader.is_json ? read_lines(&reader, text)
                           : read_table(&reader))) {
        file_suits(path, FOR_REQUESTS, err);
        return false;
    }
    if (out->rows.count == 0)
        return BAD_INPUT(err, path, NULL,
                         "the trace has no request with a prompt and an output; add some rows");
    sort_by_arrival(arena, out);
    return settle_times(&reader, size_blocks(out));
}

bool request_trace_check_times(const RequestTrace *trace, const char *path, bool has_rate,
                               Error *err) {
    if (trace->doubt == TIMES_UNREAD)
        return BAD_INPUT(err, path, trace->time_key,
                         "may tell when requests arrive, in a way that is not known; give the "
                         "times since the start as arrival_s or arrival_ms, or remove it");
    return has_rate || trace->doubt != TIMES_WITHOUT_UNIT ||
           BAD_INPUT(err, path, trace->time_key,
                     "names no unit, and may be seconds, milliseconds or less; rename it to "
                     "arrival_s, arrival_ms, arrival_us or arrival_ns, or set "
                     "workload.requests.rate_per_s");
}
