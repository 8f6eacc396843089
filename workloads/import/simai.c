/* SimAI's workload text, as AICB writes it: a header, a count of rows, and a row for each operator
 * of one rank's step. It becomes a list of tasks, in the order of the loops in SimAI's
 * astra-sim/workload/Workload.cc. Times are in nanoseconds. */
#include <math.h>
#include <string.h>

#include "base/files/text.h"
#include "base/map.h"
#include "base/random.h"
#include "base/units.h"
#include "workloads/import/draft.h"
#include "workloads/import/readers.h"

enum { MAX_ROWS = 30000, ROW_WORDS = 12 };

typedef enum { PASS_FORWARD, PASS_INPUT_GRADIENT, PASS_WEIGHT_GRADIENT, PASS_COUNT } Pass;
typedef enum { GROUP_TP, GROUP_DP, GROUP_EP, GROUP_DP_EP } Group;

typedef struct {
    double compute_ns;
    const char *collective; /* NULL for none */
    Group group;
    double bytes;
} Work;

typedef struct {
    const char *name;
    Work passes[PASS_COUNT];
    double update_ns; /* after each of its collectives */
    bool is_checkpoint, recomputes;
} Row;

/* The collectives that are alike, and how many of them a step has. */
typedef struct {
    Work work;
    double count;
} Tally;

typedef struct {
    Draft draft;
    double tp, ep, pp, vpp, ga, gpus, pp_bytes;
    LIST(Row) rows;
    cJSON *tasks, *last_task;
    double pending_ns; /* compute that no task holds yet */
    double stage_ns;   /* all that a pipeline's bubble repeats */
    LIST(Tally *) tallies;
    Map tally_of;
    int names;
} Simai;

/* Spreadsheets put commas or semicolons between the columns. */
static TextList words_of(Arena *arena, char *line) {
    TextList words = {0};
    for (char *word; (word = strtok_r(line, " \t,;\"", &line));)
        *LIST_PUSH(arena, &words) = word;
    return words;
}

static double number_of(Simai *simai, int line, const char *word, const char *what) {
    double number;
    const char *rest = number_scan(word, &number);
    if (rest && !*rest && number >= 0 && number <= 1e16)
        return number;
    draft_refuse(&simai->draft, arena_printf(simai->draft.arena, "line %d", line),
                 "%s is \"%.40s\"; write a number from 0 to 10^16", what, word);
    return 0;
}

/* The index of the word after a key of the header, or 0. */
static size_t header_place(TextList header, const char *key) {
    for (size_t i = 1; i + 1 < header.count; i++)
        if (strncasecmp(header.items[i], key, strlen(key)) == 0 &&
            strchr(":", header.items[i][strlen(key)]))
            return i + 1;
    return 0;
}

static double header_number(Simai *simai, TextList header, int line, const char *key) {
    size_t place = header_place(header, key);
    return place ? floor(number_of(simai, line, header.items[place], key)) : 0;
}

static void read_header(Simai *simai, TextList header, int line) {
    simai->tp = fmax(header_number(simai, header, line, "model_parallel_NPU_group"), 1);
    simai->ep = fmax(header_number(simai, header, line, "ep"), 1);
    simai->pp = fmax(header_number(simai, header, line, "pp"), 1);
    simai->vpp = fmax(header_number(simai, header, line, "vpp"), 1);
    simai->ga = fmax(header_number(simai, header, line, "ga"), 1);
    simai->gpus = header_number(simai, header, line, "all_gpus");
    simai->pp_bytes = header_number(simai, header, line, "pp_comm");
    double replica = simai->tp * simai->pp * simai->ep;
    if ((simai->gpus == 0 && simai->pp > 1) || fmod(simai->gpus, replica) != 0)
        draft_refuse(&simai->draft, arena_printf(simai->draft.arena, "line %d", line),
                     "all_gpus must be a multiple of model_parallel_NPU_group x ep x pp, %.0f",
                     replica);
}

/* "checkpoints: 2 0 5" gives a count and then as many rows. */
static void mark_rows(Simai *simai, TextList header, int line, const char *key,
                      bool is_checkpoint) {
    size_t place = header_place(header, key);
    double count = header_number(simai, header, line, key);
    for (size_t i = 1; (double)i <= count && !simai->draft.failed; i++) {
        double index =
            number_of(simai, line, place + i < header.count ? header.items[place + i] : "", key);
        if (index >= (double)simai->rows.count)
            draft_refuse(&simai->draft, key, "there is no row %.0f; count the rows from 0", index);
        else if (is_checkpoint)
            simai->rows.items[(size_t)index].is_checkpoint = true;
        else
            simai->rows.items[(size_t)index].recomputes = true;
    }
}

/* Without an ending, a weight gradient's collective is data-parallel, and the others
 * tensor-parallel. */
static void read_collective(Simai *simai, int line, const char *word, Pass pass, Work *out) {
    static const char *const names[] = {"ALLREDUCE", "ALLGATHER", "REDUCESCATTER",
                                        "ALLTOALL",  "BROADCAST", NULL};
    static const char *const kinds[] = {"all-reduce", "all-gather", "reduce-scatter", "all-to-all",
                                        "broadcast"};
    Arena *arena = simai->draft.arena;
    const char *ending = word + strcspn(word, "_");
    int index = name_index(arena_text(arena, word, (size_t)(ending - word)), names);
    out->group = strcasecmp(ending, "_EP") == 0      ? GROUP_EP
                 : strcasecmp(ending, "_DP_EP") == 0 ? GROUP_DP_EP
                 : pass == PASS_WEIGHT_GRADIENT      ? GROUP_DP
                                                     : GROUP_TP;
    if (index >= 0 && (!*ending || out->group >= GROUP_EP))
        out->collective = out->bytes > 0 ? kinds[index] : NULL;
    else if (!names_match(word, "NONE"))
        draft_refuse(&simai->draft, arena_printf(arena, "line %d", line),
                     "\"%.40s\" is unknown; write NONE, or %s, which may end in _EP or _DP_EP",
                     word, names_text(arena, names));
}

static void read_row(Simai *simai, TextList words, int line) {
    Draft *draft = &simai->draft;
    if (words.count < ROW_WORDS) {
        draft_refuse(
            draft, arena_printf(draft->arena, "line %d", line),
            "has %zu columns; a row has 12: a name, a dependency, a time, a collective and "
            "its bytes for each of three passes, and a time to update",
            words.count);
        return;
    }
    Row *row = LIST_PUSH(draft->arena, &simai->rows);
    row->name = words.items[0];
    words.items += words.count - ROW_WORDS; /* a name may have spaces */
    for (Pass pass = 0; pass < PASS_COUNT; pass++) {
        const char *const *own = &words.items[2 + 3 * pass];
        row->passes[pass].compute_ns = number_of(simai, line, own[0], "a time");
        row->passes[pass].bytes = number_of(simai, line, own[2], "a size");
        read_collective(simai, line, own[1], pass, &row->passes[pass]);
    }
    row->update_ns = number_of(simai, line, words.items[ROW_WORDS - 1], "a time");
}

static cJSON *add_time(Simai *simai, const char *key, double nanoseconds) {
    cJSON *task = json_append_object(simai->tasks);
    json_add_text(task, key, "%.0fns", nanoseconds);
    return task;
}

/* Ranks go by tensor-, expert-, data- and pipeline-parallel index, the first varying fastest. */
static cJSON *add_collective(Simai *simai, Work work) {
    static const char *const causes[] = {"tensor_parallel", "data_parallel", "expert_parallel",
                                         "data_parallel"};
    double replicas = simai->pp > 1 ? simai->gpus / simai->tp / simai->pp : 0;
    double sizes[] = {simai->tp, replicas, simai->ep, replicas / simai->ep};
    double strides[] = {1, simai->tp, simai->tp, simai->tp * simai->ep};
    cJSON *task = json_append_object(simai->tasks);
    json_add_text(task, "collective", "%s", work.collective);
    json_add_text(task, "bytes", "%.0fB", work.bytes);
    if (sizes[work.group] > 0)
        cJSON_AddNumberToObject(task, "group_size", sizes[work.group]);
    cJSON_AddNumberToObject(task, "group_stride", strides[work.group]);
    json_add_text(task, "cause", "%s", causes[work.group]);
    return task;
}

static void flush_compute(Simai *simai, const char *phase) {
    if (simai->pending_ns > 0)
        json_add_text(simai->last_task = add_time(simai, "compute", simai->pending_ns), "phase",
                      "%s", phase);
    simai->pending_ns = 0;
}

static void tally(Simai *simai, Work work) {
    Arena *arena = simai->draft.arena;
    uint64_t key = random_mix_bytes(random_mix_text(work.group, work.collective), &work.bytes,
                                    sizeof work.bytes);
    Tally *known = map_get(&simai->tally_of, key);
    if (!known) {
        *LIST_PUSH(arena, &simai->tallies) = known = ARENA_NEW(arena, Tally);
        known->work = work;
        map_put(&simai->tally_of, arena, key, known);
    }
    known->count++;
}

/* A weight gradient's collective runs beside what follows it; the others block. */
static void add_pass(Simai *simai, const Row *row, Pass pass, const char *phase) {
    Work work = row->passes[pass];
    bool in_stage = strcmp(row->name, "embedding_layer") != 0;
    simai->pending_ns += work.compute_ns;
    simai->stage_ns += in_stage ? work.compute_ns : 0;
    if (!work.collective)
        return;
    flush_compute(simai, phase);
    cJSON *task = add_collective(simai, work);
    json_add_text(task, "phase", "%s", phase);
    if (pass != PASS_WEIGHT_GRADIENT) {
        simai->last_task = task;
        simai->pending_ns += row->update_ns;
        if (in_stage)
            tally(simai, work);
        return;
    }
    json_add_text(task, "stream", "gradients");
    if (simai->last_task && !json_at(simai->last_task, "name"))
        json_add_text(simai->last_task, "name", "%.60s %d", row->name, ++simai->names);
    if (simai->last_task)
        json_add_text(task, "after", "%s", json_text(simai->last_task, "name"));
    if (row->update_ns > 0)
        json_add_text(add_time(simai, "delay", row->update_ns), "stream", "gradients");
}

static void add_backward(Simai *simai) {
    size_t recomputed = 0;
    for (size_t i = simai->rows.count; i-- > 0 && recomputed <= MAX_ROWS;) {
        const Row *row = &simai->rows.items[i], *first = row;
        while (row->recomputes && first > simai->rows.items && !first->is_checkpoint)
            first--;
        for (; first < row; first++, recomputed++)
            add_pass(simai, first, PASS_FORWARD, "backward");
        add_pass(simai, row, PASS_INPUT_GRADIENT, "backward");
        add_pass(simai, row, PASS_WEIGHT_GRADIENT, "backward");
    }
    if (recomputed > MAX_ROWS)
        draft_refuse(&simai->draft, "checkpoint_initiates",
                     "recomputes more than %d rows, the limit", MAX_ROWS);
    flush_compute(simai, "backward");
}

/* The rows are one stage's. As in SimAI's Layer.cc, the bubble is (pp - 1) / (ga x vpp) of its
 * work, and each chunk of each micro-batch sends once in each direction. */
static void add_pipeline(Simai *simai) {
    double share = (simai->pp - 1) / (simai->ga * simai->vpp);
    json_add_text(add_time(simai, "delay", share * simai->stage_ns), "cause", "pipeline_transfer");
    for (size_t i = 0; i < simai->tallies.count; i++) {
        double repeat = round(share * simai->tallies.items[i]->count);
        if (repeat == 0)
            continue;
        cJSON *task = add_collective(simai, simai->tallies.items[i]->work);
        json_put(task, "cause", cJSON_CreateString("pipeline_transfer"));
        cJSON_AddNumberToObject(task, "repeat", repeat);
    }
    if (simai->pp_bytes > 0) {
        cJSON *task = json_append_object(simai->tasks);
        json_add_text(task, "collective", "send-recv");
        json_add_text(task, "bytes", "%.0fB", simai->pp_bytes);
        json_add_text(task, "stream", "pipeline");
        json_add_text(task, "cause", "pipeline_transfer");
        JSON_ADD_NUMBERS(task, {"group_stride", simai->gpus / simai->pp}, {"group_size", simai->pp},
                         {"repeat", 2 * simai->ga * simai->vpp});
    }
    json_append_text(
        simai->draft.assumed,
        "The file has one stage's work, so every stage runs it. As in SimAI, the bubble "
        "is (pp - 1) / (ga x vpp) of it, here under pipeline_transfer, and sends run "
        "beside it.");
}

typedef enum { LOOP_RECOMPUTING, LOOP_TRANSFORMER, LOOP_DATA, LOOP_INFERENCE, LOOP_UNREAD } Loop;
static const char *const loop_names[] = {"HYBRID_TRANSFORMER_FWD_IN_BCKWD",
                                         "HYBRID_TRANSFORMER",
                                         "DATA",
                                         "DISTRIBUTED_INFERENCE",
                                         "MODEL",
                                         "MICRO",
                                         "HYBRID_DLRM",
                                         "HYBRID_DLRM_ENHANCED",
                                         "HYBRID_DATA_MODEL",
                                         "HYBRID_MODEL_DATA",
                                         "HYBRID_CUSTOMIZED",
                                         NULL};

static void add_step(Simai *simai, Loop loop) {
    simai->tasks = cJSON_AddArrayToObject(simai->draft.workload, "tasks");
    for (Row *row = simai->rows.items; row < simai->rows.items + simai->rows.count; row++) {
        if (loop == LOOP_DATA)
            row->passes[PASS_FORWARD].collective = row->passes[PASS_INPUT_GRADIENT].collective =
                NULL;
        add_pass(simai, row, PASS_FORWARD, "forward");
    }
    flush_compute(simai, "forward");
    if (loop != LOOP_INFERENCE)
        add_backward(simai);
    if (simai->pp > 1)
        add_pipeline(simai);
    if (simai->gpus > 0) {
        draft_number(&simai->draft, "gpus", simai->gpus);
        cJSON_AddNumberToObject(simai->draft.imported, "gpus", simai->gpus);
    }
}

/* The next line that has words and is no comment; none at the end. */
static TextList next_words(Arena *arena, char **rest, int *line) {
    for (char *text; (text = next_line(rest));) {
        ++*line;
        TextList words = words_of(arena, text);
        if (words.count > 0 && words.items[0][0] != '#')
            return words;
    }
    return (TextList){0};
}

bool simai_try(Arena *arena, SettingsFile file, const cJSON **workload, Error *err) {
    char *rest = arena_printf(arena, "%s", file.text);
    int line = 0;
    TextList header = next_words(arena, &rest, &line);
    int loop = header.count > 0 ? name_index(header.items[0], loop_names) : -1, header_line = line;
    if (loop < 0 || (header.count > 1 && !text_ends_with(header.items[1], ":")))
        return true;
    Simai simai = {draft_start(arena, (Source){json_new_object(arena), .file = file.path},
                               "SimAI workload", NULL, err),
                   .tp = 1};
    Draft *draft = &simai.draft;
    if (loop >= LOOP_UNREAD)
        return BAD_INPUT(err, file.path, NULL,
                         "is a SimAI or ASTRA-sim workload of the type %s, which is not read; "
                         "describe its step as tasks (docs/tasks.md)",
                         loop_names[loop]);
    draft_text(draft, "kind", "tasks");
    draft_text(draft, "name", path_name(file.path));
    read_header(&simai, header, header_line);
    TextList words = next_words(arena, &rest, &line);
    double count =
        number_of(&simai, line, words.count == 1 ? words.items[0] : "", "the count of rows");
    if (count < 1 || count > MAX_ROWS)
        draft_refuse(draft, arena_printf(arena, "line %d", line), "give from 1 to %d rows",
                     MAX_ROWS);
    while (!draft->failed && simai.rows.count <= MAX_ROWS &&
           (words = next_words(arena, &rest, &line)).count > 0)
        read_row(&simai, words, line);
    if ((double)simai.rows.count < count)
        draft_refuse(draft, NULL, "ends after %zu of its %.0f rows; give the whole file",
                     simai.rows.count, count);
    if (draft->failed)
        return false;
    if ((double)simai.rows.count > count)
        json_append_text(draft->assumed,
                         "As in SimAI, the rows after the %.0f that the file counts are left out.",
                         count);
    simai.rows.count = (size_t)count;
    if (loop == LOOP_RECOMPUTING) {
        mark_rows(&simai, header, header_line, "checkpoints", true);
        mark_rows(&simai, header, header_line, "checkpoint_initiates", false);
    }
    add_step(&simai, (Loop)loop);
    *workload = draft->workload;
    return !draft->failed;
}
