#include "analysis/measurements/nccl_log.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "analysis/measurements/nccl/json.h"
#include "analysis/measurements/nccl/ranks.h"
#include "analysis/measurements/nccl/rows.h"
#include "base/files/known.h"
#include "base/files/text.h"

enum { MAX_ROWS = 100000 };
/* Logs made with NCCL_DEBUG=INFO are large. */
static const size_t max_log_bytes = (size_t)512 << 20;
/* An out-of-place time this far above the in-place one is the first iteration's set-up. */
static const double spike_ratio = 1.4;

/* The letters of a name, in lower case. */
static void squeeze(const char *name, char *out, size_t size) {
    size_t length = 0;
    for (; *name && length + 1 < size; name++)
        if (isalnum((unsigned char)*name))
            out[length++] = (char)tolower((unsigned char)*name);
    out[length] = '\0';
}

static const struct {
    const char *letters;
    CollectiveKind kind;
} spellings[] = {
    {"allreduce", COLLECTIVE_ALL_REDUCE},         {"allgather", COLLECTIVE_ALL_GATHER},
    {"reducescatter", COLLECTIVE_REDUCE_SCATTER}, {"alltoall", COLLECTIVE_ALL_TO_ALL},
    {"all2all", COLLECTIVE_ALL_TO_ALL},           {"broadcast", COLLECTIVE_BROADCAST},
    {"sendrecv", COLLECTIVE_SEND_RECV},           {"sendreceive", COLLECTIVE_SEND_RECV},
};

bool collective_kind_named(const char *name, CollectiveKind *out) {
    char letters[32];
    squeeze(name, letters, sizeof letters);
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        size_t length = strlen(spellings[i].letters);
        if (strncmp(letters, spellings[i].letters, length) == 0 &&
            (!letters[length] || text_starts_with(letters + length, "perf"))) {
            *out = spellings[i].kind;
            return true;
        }
    }
    return false;
}

/* What a table's rows say about its test. */
typedef struct {
    bool reduces, has_root;
    bool checks_in_place, checks_out_of_place;
} Clues;

typedef struct {
    Arena *arena;
    const char *path;
    int line;
    NcclLog *log;
    const char *name; /* of the test, and its ranks, from the lines before its table */
    RankList ranks;
    bool are_spent; /* a table has used those two */
    bool in_table;
    Columns columns;
    NcclTest test;
    const char *fault; /* why the table cannot be used */
    Clues clues;
    PrintedRow row; /* the last, which may still go on; its line is 0 when there is none */
    size_t row_count;
    unsigned forced_told; /* a bit for each row of `forcing` */
    Error refusal;        /* of the first table that cannot be used */
} Reader;

static unsigned bit(CollectiveKind kind) {
    return 1U << kind;
}

bool nccl_test_allows(const NcclTest *test, CollectiveKind kind, int ranks) {
    if (test->best_algbw < 0.5)
        return true; /* two decimals say too little */
    double slack = 0.002 + 0.02 / test->best_algbw;
    if (ranks > 1)
        return fabs(test->bus_ratio - bus_factor(kind, ranks)) <= slack;
    return test->bus_ratio >= bus_factor(kind, 2) - slack &&
           test->bus_ratio <= bus_factor(kind, MAX_LISTED_RANKS) + slack;
}

const char *nccl_test_doubt(Arena *arena, const char *path, const NcclTest *test,
                            CollectiveKind kind, int ranks) {
    enum { MOST_TOLD = 4096 }; /* two decimals tell no larger counts apart */
    if (nccl_test_allows(test, kind, ranks))
        return NULL;
    int nearest = 2;
    for (int count = 3; count <= MOST_TOLD; count++)
        if (fabs(bus_factor(kind, count) - test->bus_ratio) <
            fabs(bus_factor(kind, nearest) - test->bus_ratio))
            nearest = count;
    bool is_exact = !nccl_test_allows(test, kind, nearest + 1);
    return arena_printf(
        arena,
        "%s, line %d: busbw is %.3f times algbw%s, and %s on %d ranks would give %.3f; check the "
        "GPU count, and that nccl-tests was built with MPI=1.",
        path, test->line, test->bus_ratio,
        nccl_test_allows(test, kind, nearest)
            ? arena_printf(arena, ", which says %s%d ranks", is_exact ? "" : "about ", nearest)
            : "",
        collective_names[kind], ranks, bus_factor(kind, ranks));
}

/* All-to-all and send-recv cannot work in place, so they check only the other half of a row. */
static unsigned kinds_from_clues(const Clues *clues, const NcclTest *test) {
    unsigned direct = bit(COLLECTIVE_ALL_TO_ALL) | bit(COLLECTIVE_SEND_RECV);
    unsigned kinds = clues->has_root ? (clues->reduces ? 0 : bit(COLLECTIVE_BROADCAST))
                     : clues->reduces
                         ? bit(COLLECTIVE_ALL_REDUCE) | bit(COLLECTIVE_REDUCE_SCATTER) | direct
                         : bit(COLLECTIVE_ALL_GATHER) | direct;
    if (clues->checks_out_of_place)
        kinds &= clues->checks_in_place ? ~direct : direct;
    unsigned on_its_ranks = 0, on_any = 0;
    for (CollectiveKind kind = 0; kind < COLLECTIVE_KIND_COUNT; kind++) {
        on_its_ranks |= nccl_test_allows(test, kind, test->gpus) ? bit(kind) : 0;
        on_any |= nccl_test_allows(test, kind, 0) ? bit(kind) : 0;
    }
    return kinds & (kinds & on_its_ranks ? on_its_ranks : on_any);
}

static unsigned kinds_in_file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    char letters[256];
    squeeze(slash ? slash + 1 : path, letters, sizeof letters);
    unsigned kinds = 0;
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (strstr(letters, spellings[i].letters))
            kinds |= bit(spellings[i].kind);
    return kinds;
}

static void identify_test(Reader *reader) {
    NcclTest *test = &reader->test;
    if (reader->name) {
        if (collective_kind_named(reader->name, &test->kind))
            test->kinds = bit(test->kind);
        return;
    }
    test->kinds = kinds_from_clues(&reader->clues, test);
    unsigned named = test->kinds & kinds_in_file_name(reader->path);
    if (test->kinds)
        test->kind = (CollectiveKind)__builtin_ctz(named ? named : test->kinds);
}

static void warn(const Reader *reader, int line, const char *warning) {
    *LIST_PUSH(reader->arena, &reader->log->warnings) =
        arena_printf(reader->arena, "%s: line %d: %s", reader->path, line, warning);
}

/* Old releases put the bus's share into algbw for all-gather and its kin, and none into busbw. */
static void note_bandwidths(NcclTest *test, const PrintedRow *row, double time_s) {
    double algbw = row->values[VALUE_ALGBW], busbw = row->values[VALUE_BUSBW];
    double rate = row->bytes / time_s / 1e9;
    if (algbw <= test->best_algbw)
        return;
    test->best_algbw = algbw;
    bool is_old = algbw == busbw && algbw + 0.006 < 0.998 * rate && algbw > 0.49 * rate;
    test->bus_ratio = busbw / (is_old ? rate : algbw);
}

static void end_row(Reader *reader) {
    PrintedRow row = reader->row;
    reader->row.line = 0;
    if (row.line == 0 || row.bytes == 0 || ++reader->row_count > MAX_ROWS)
        return;
    if (!row_is_sound(&row, &reader->columns)) {
        warn(reader, row.line, "left out a row that is cut short or garbled");
        return;
    }
    int second = reader->columns.in_place_at;
    double time_s = row.values[VALUE_TIME] * reader->columns.unit_s;
    double in_place_s = row.count > second ? row.values[second] * reader->columns.unit_s : 0;
    note_bandwidths(&reader->test, &row, time_s);
    if (in_place_s >= 1e-9 && time_s > spike_ratio * in_place_s)
        time_s = in_place_s;
    reader->clues.reduces = row.reduces;
    reader->clues.has_root = row.has_root;
    if (second > 0 && row.count > second + VALUE_WRONG) {
        reader->clues.checks_out_of_place = !isnan(row.values[VALUE_WRONG]);
        reader->clues.checks_in_place = !isnan(row.values[second + VALUE_WRONG]);
    }
    *LIST_PUSH(reader->arena, &reader->test.rows) = (NcclRow){row.bytes, time_s, row.line};
}

/* nccl-tests works busbw out from the true number of ranks, so a list that is too short for it has
 * lost its end. */
static bool lacks_ranks(const Reader *reader) {
    const NcclTest *test = &reader->test;
    return test->kinds && test->groups == 1 && test->gpus > 1 && !reader->ranks.repeats &&
           !nccl_test_allows(test, test->kind, test->gpus) &&
           nccl_test_allows(test, test->kind, 0) &&
           test->bus_ratio > bus_factor(test->kind, test->gpus);
}

static void end_table(Reader *reader) {
    if (!reader->in_table)
        return;
    end_row(reader);
    identify_test(reader);
    if (lacks_ranks(reader))
        reader->test.gpus = 0;
    reader->in_table = false;
    reader->are_spent = true;
    if (reader->test.rows.count > 0 && !reader->fault)
        *LIST_PUSH(reader->arena, &reader->log->tests) = reader->test;
    if (!reader->fault)
        return;
    warn(reader, reader->test.line,
         arena_printf(reader->arena, "left out a table: %s", reader->fault));
    if (reader->refusal.status == STATUS_OK)
        error_write(&reader->refusal, STATUS_BAD_INPUT, reader->path,
                    arena_printf(reader->arena, "line %d", reader->test.line), "%s", reader->fault);
}

/* Before anything that opens another test. */
static void leave_test(Reader *reader) {
    end_table(reader);
    if (reader->are_spent) {
        reader->name = NULL;
        reader->ranks = (RankList){0};
    }
    reader->are_spent = false;
}

/* A test that listed its ranks and printed no table has crashed, or runs beside this one. */
static void begin_preamble(Reader *reader) {
    leave_test(reader);
    reader->ranks = (RankList){0};
}

static void begin_table(Reader *reader, Columns columns) {
    /* Processes that run side by side may all list their ranks before any prints its table. */
    bool is_twin = reader->ranks.repeats;
    if (is_twin)
        end_table(reader);
    else
        leave_test(reader);
    if (is_twin && !reader->are_spent)
        warn(reader, reader->line,
             "its ranks are listed more than once, so each process ran a test of its own, as when "
             "nccl-tests is built without MPI=1");
    reader->test = (NcclTest){.line = reader->line};
    reader->fault = rank_list_describe(&reader->ranks, reader->arena, &reader->test);
    if (columns.is_cpu_time)
        reader->fault = "its times are the CPU's (-C 1), which say how long a call took to return "
                        "and not the collective; run it again without -C";
    reader->columns = columns;
    reader->clues = (Clues){0};
    reader->in_table = true;
}

static bool read_table_line(Reader *reader, const Words *words) {
    PrintedRow row;
    if (row_start(words, &reader->columns, &row)) {
        end_row(reader);
        reader->row = row;
        reader->row.line = reader->line;
        return true;
    }
    if (reader->row.line && row_continue(words, &reader->columns, &reader->row))
        return true;
    int at = reader->row.label_words;
    if (isnan(words_number(words, at)) || isnan(words_number(words, at + 1)))
        return false;
    if (++reader->row_count <= MAX_ROWS)
        warn(reader, reader->line, "left out a row that is cut short or garbled");
    return true;
}

/* NCCL's settings that take it off the path that is simulated, at any value where none is given. */
static const struct {
    const char *name, *value;
} forcing[] = {{"NCCL_ALGO", NULL},      {"NCCL_PROTO", NULL},      {"NCCL_MAX_NCHANNELS", NULL},
               {"NCCL_MAX_CTAS", NULL},  {"NCCL_P2P_DISABLE", "1"}, {"NCCL_IB_DISABLE", "1"},
               {"NCCL_NVLS_ENABLE", "0"}};

/* "... NCCL INFO NCCL_IB_DISABLE set by environment to 1.", from every rank. */
static void note_environment(Reader *reader, const Words *words) {
    int at = words_find(words, 3, "environment");
    for (size_t i = 0; at > 0 && at + 2 < words->count && i < COUNT_OF(forcing); i++) {
        const char *value = words->items[at + 2];
        if (strcasecmp(words->items[at - 3], forcing[i].name) != 0 ||
            (forcing[i].value && *value != *forcing[i].value) || (reader->forced_told & 1U << i))
            continue;
        reader->forced_told |= 1U << i;
        warn(
            reader, reader->line,
            arena_printf(reader->arena,
                         "it ran with %s=%.*s, which is not simulated, so its cost passes for that "
                         "of the links; run it again without that, unless your jobs set it too",
                         forcing[i].name, (int)fmin(strcspn(value, "."), 40), value));
    }
}

static void read_line(Reader *reader, char *line) {
    Words words = words_of_line(line);
    Columns columns;
    note_environment(reader, &words);
    if (words.count < 2 || (reader->in_table && read_table_line(reader, &words)))
        return;
    int starting = words_find(&words, 0, "starting:");
    if (columns_read(&words, &columns)) {
        begin_table(reader, columns);
    } else if (starting >= 0 && starting + 1 < words.count &&
               words_find(&words, 0, "Collective") >= 0) {
        begin_preamble(reader);
        reader->name = words.items[starting + 1];
    } else if (words_find(&words, 0, "nThread") >= 0) {
        begin_preamble(reader);
        int aggregated = words_find(&words, 0, "agg");
        if (aggregated >= 0 && words_number(&words, aggregated + 2) > 1)
            warn(reader, reader->line,
                 "it launched several collectives as one (-m), so small sizes look quicker than a "
                 "lone collective is; run it again without -m");
    } else if (words_find(&words, 0, "Blocking") >= 0 && words_find(&words, 0, "Enabled:") >= 0) {
        warn(reader, reader->line,
             "it waited for each collective (-z), so small sizes look slower than they are in a "
             "job; run it again without -z");
    } else if (is_rank_line(&words)) {
        leave_test(reader);
        rank_list_add(&reader->ranks, reader->arena, &words);
    }
}

bool nccl_log_parse(Arena *arena, const char *path, char *rest, NcclLog *out, Error *err) {
    *out = (NcclLog){0};
    Reader reader = {.arena = arena, .path = path, .log = out};
    bool is_json = nccl_json_recognise(rest);
    if (is_json && !nccl_json_as_printed(arena, path, &rest, err))
        return false;
    for (char *line; (line = next_line(&rest));) {
        reader.line = is_json ? 1 : reader.line + 1; /* nccl-tests writes its JSON on one line */
        read_line(&reader, line);
    }
    end_table(&reader);
    if (reader.row_count > MAX_ROWS)
        return BAD_INPUT(err, path, NULL, "more than %d rows; keep one run of each test", MAX_ROWS);
    if (!out->tests.count && reader.refusal.status != STATUS_OK) {
        *err = reader.refusal;
        return false;
    }
    if (!out->tests.count)
        return BAD_INPUT(err, path, NULL,
                         "no nccl-tests table with a measured row; give the test's whole output, "
                         "with its \"size count type ... time algbw busbw\" header");
    return true;
}

bool nccl_log_read(Arena *arena, const char *path, NcclLog *out, Error *err) {
    char *text;
    if (file_read_text(arena, path, max_log_bytes, &text, err) &&
        nccl_log_parse(arena, path, text, out, err))
        return true;
    file_suits(path, FOR_NCCL_LOG, err);
    return false;
}
