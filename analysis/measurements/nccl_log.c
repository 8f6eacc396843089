#include "analysis/measurements/nccl_log.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/files/known.h"
#include "base/files/text.h"
#include "base/map.h"
#include "base/random.h"

enum { MAX_WORDS = 32, MAX_ROWS = 100000, MAX_RANKS = 1 << 20 };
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
            (!letters[length] || strcmp(letters + length, "perf") == 0)) {
            *out = spellings[i].kind;
            return true;
        }
    }
    return false;
}

typedef struct {
    char *items[MAX_WORDS];
    int count;
} Words;

/* mpirun --tag-output starts lines with "[1,0]<stdout>:", srun --label with "0:", pdsh with
 * "node0:", torchrun with "[default0]:" and kubectl with the time. */
static char *skip_launcher_label(char *line) {
    char *tag = strstr(line, "<stdout>:");
    if (tag)
        return tag + strlen("<stdout>:");
    char *word = line + strspn(line, " ");
    size_t length = strcspn(word, " \t#");
    return memchr(word, ':', length) ? word + length : line;
}

static Words split_words(char *line) {
    Words words = {0};
    char *rest = NULL;
    for (char *word = strtok_r(line, " \t", &rest); word && words.count < MAX_WORDS;
         word = strtok_r(NULL, " \t", &rest))
        words.items[words.count++] = word;
    return words;
}

static int find_word(const Words *words, const char *word) {
    for (int i = 0; i < words->count; i++)
        if (strcasecmp(words->items[i], word) == 0)
            return i;
    return -1;
}

/* NAN for anything but a finite number. A decimal comma is the locale's. */
static double number_at(const Words *words, int index) {
    if (index < 0 || index >= words->count)
        return NAN;
    char *comma = strchr(words->items[index], ','), *end;
    if (comma)
        *comma = '.';
    double value = strtod(words->items[index], &end);
    return *end || !isfinite(value) ? NAN : value;
}

/* What the lines before a table say about it. */
typedef struct {
    const char *name;
    const char *device;
    int ranks, groups;
    int listed;          /* in all the groups */
    double highest_rank; /* above `listed` when lines were cut out */
    Map hosts;
} Preamble;

/* What a table's rows say about its test. */
typedef struct {
    bool has_root_column, reduces, has_root;
    bool checks_in_place, checks_out_of_place;
} Clues;

typedef struct {
    Arena *arena;
    const char *path;
    int line;
    NcclLog *log;
    Preamble preamble;
    bool in_table;
    NcclTest test;
    Clues clues;
    size_t row_count;
} Reader;

/* "#  Rank  0 Group  0 Pid 81063 on node0 device  0 [0x07] NVIDIA A100" */
static void read_rank(Reader *reader, const Words *words) {
    Preamble *preamble = &reader->preamble;
    int group_at = find_word(words, "Group"), host_at = find_word(words, "on") + 1;
    double group = group_at < 0 ? 0 : number_at(words, group_at + 1);
    if (!(group >= 0 && group < MAX_RANKS) || host_at == 0 || host_at >= words->count)
        return;
    preamble->groups = (int)fmax(preamble->groups, group + 1);
    preamble->listed++;
    preamble->highest_rank =
        fmax(preamble->highest_rank, number_at(words, find_word(words, "Rank") + 1));
    if (group > 0 || preamble->ranks == MAX_RANKS)
        return;
    const char *host = words->items[host_at];
    map_put(&preamble->hosts, reader->arena, random_mix_text(0, host), preamble);
    if (preamble->ranks++ > 0)
        return;
    Text device = {.arena = reader->arena};
    for (int i = host_at + 4; i < words->count; i++)
        text_printf(&device, "%s%s", device.length ? " " : "", words->items[i]);
    preamble->device = text_chars(&device);
}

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
           test->bus_ratio <= bus_factor(kind, MAX_RANKS) + slack;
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
    for (CollectiveKind kind = 0; kind < COLLECTIVE_KIND_COUNT; kind++)
        if (!nccl_test_allows(test, kind, test->gpus))
            kinds &= ~bit(kind);
    return kinds;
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
    if (reader->preamble.name) {
        if (collective_kind_named(reader->preamble.name, &test->kind))
            test->kinds = bit(test->kind);
        return;
    }
    test->kinds = kinds_from_clues(&reader->clues, test);
    unsigned named = test->kinds & kinds_in_file_name(reader->path);
    if (test->kinds)
        test->kind = (CollectiveKind)__builtin_ctz(named ? named : test->kinds);
}

static void end_table(Reader *reader) {
    if (!reader->in_table)
        return;
    identify_test(reader);
    if (reader->test.rows.count)
        *LIST_PUSH(reader->arena, &reader->log->tests) = reader->test;
    reader->in_table = false;
    reader->preamble = (Preamble){0};
}

static void begin_table(Reader *reader, const Words *header) {
    end_table(reader);
    const Preamble *preamble = &reader->preamble;
    reader->test =
        (NcclTest){.line = reader->line,
                   .gpus = preamble->highest_rank < preamble->listed ? preamble->ranks : 0,
                   .nodes = (int)preamble->hosts.count,
                   .groups = preamble->groups > 1 ? preamble->groups : 1,
                   .device = preamble->device ? preamble->device : ""};
    reader->clues = (Clues){.has_root_column = find_word(header, "root") >= 0};
    reader->in_table = true;
}

/* Returns the index of the row's first time, after an optional reduction and root. */
static int read_row_labels(Clues *clues, const Words *words) {
    int at = 3;
    if (at < words->count && isalpha((unsigned char)words->items[at][0]))
        clues->reduces = strcasecmp(words->items[at++], "none") != 0;
    if (clues->has_root_column)
        clues->has_root = number_at(words, at++) >= 0;
    return at;
}

/* "size count type [redop] [root] time algbw busbw wrong time algbw busbw wrong" */
static void read_row(Reader *reader, const Words *words) {
    Clues clues = reader->clues;
    int at = read_row_labels(&clues, words);
    double bytes = number_at(words, 0), time_us = number_at(words, at);
    double algbw = number_at(words, at + 1), busbw = number_at(words, at + 2);
    double in_place_us = number_at(words, at + 4);
    if (bytes == 0)
        return;
    if (!(bytes >= 1 && bytes <= 1e15 && time_us >= 1e-3 && time_us <= 1e12 && algbw >= 0 &&
          busbw >= 0)) {
        *LIST_PUSH(reader->arena, &reader->log->warnings) =
            arena_printf(reader->arena, "%s: line %d: left out a row that is cut short or garbled",
                         reader->path, reader->line);
        return;
    }
    if (in_place_us >= 1e-3 && time_us > spike_ratio * in_place_us)
        time_us = in_place_us;
    if (at + 7 < words->count) {
        clues.checks_out_of_place = !isnan(number_at(words, at + 3));
        clues.checks_in_place = !isnan(number_at(words, at + 7));
    }
    if (algbw > reader->test.best_algbw) {
        reader->test.best_algbw = algbw;
        reader->test.bus_ratio = busbw / algbw;
    }
    reader->clues = clues;
    *LIST_PUSH(reader->arena, &reader->test.rows) = (NcclRow){bytes, time_us * 1e-6, reader->line};
}

static void read_line(Reader *reader, char *line) {
    Words words = split_words(skip_launcher_label(line));
    if (words.count < 2)
        return;
    if (!isnan(number_at(&words, 0)) && !isnan(number_at(&words, 1))) {
        if (reader->in_table && ++reader->row_count <= MAX_ROWS)
            read_row(reader, &words);
    } else if (find_word(&words, "busbw") >= 0 && find_word(&words, "size") >= 0) {
        begin_table(reader, &words);
    } else if (find_word(&words, "starting:") >= 0 && find_word(&words, "Collective") >= 0) {
        end_table(reader);
        reader->preamble = (Preamble){.name = words.items[words.count - 1]};
    } else if (find_word(&words, "nThread") >= 0) {
        end_table(reader);
        reader->preamble = (Preamble){.name = reader->preamble.name};
    } else if (words.items[0][0] == '#' && find_word(&words, "Rank") >= 0 &&
               find_word(&words, "Pid") >= 0) {
        end_table(reader);
        read_rank(reader, &words);
    }
}

bool nccl_log_recognise(const char *text) {
    return strcasestr(text, "busbw") && strcasestr(text, "algbw");
}

bool nccl_log_parse(Arena *arena, const char *path, char *rest, NcclLog *out, Error *err) {
    *out = (NcclLog){0};
    Reader reader = {.arena = arena, .path = path, .log = out};
    for (char *line; (line = next_line(&rest));) {
        reader.line++;
        read_line(&reader, line);
    }
    end_table(&reader);
    if (reader.row_count > MAX_ROWS)
        return BAD_INPUT(err, path, NULL, "more than %d rows; keep one run of each test", MAX_ROWS);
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
