#include "run/shards.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/files/known.h"
#include "base/random.h"

enum { SMALLEST_SHARED_BATCH = 4, MOST_SHARDS = 100000 };

struct Shard {
    Arena *arena;
    int index, count; /* 0 of 0 for a merge */
    bool is_done;
    uint64_t inputs_digest;     /* of the first batch's cases */
    const char *merged_inputs;  /* the same, as the shards had it */
    const char *other_revision; /* that of the shards, when it is not ours */
};

bool shard_open(Arena *arena, const char *text, Shard **out, Error *err) {
    char *slash;
    char *end = NULL;
    long index = strtol(text, &slash, 10);
    long count = slash > text && *slash == '/' ? strtol(slash + 1, &end, 10) : 0;
    if (!end || *end || count < 1 || count > MOST_SHARDS || index < 0 || index >= count)
        return BAD_INPUT(err, NULL, "--shard",
                         "\"%.60s\" will not do; write I/N with I from 0 to N-1, "
                         "as in 0/4, and N at most %d",
                         text, MOST_SHARDS);
    *out = ARENA_NEW(arena, Shard);
    **out = (Shard){.arena = arena, .index = (int)index, .count = (int)count};
    return true;
}

bool shard_begin_batch(Shard *shard, const uint64_t *digests, size_t count, Error *err) {
    if (!shard)
        return true;
    if (shard->inputs_digest == 0)
        shard->inputs_digest = random_mix_bytes(0, digests, count * sizeof *digests);
    /* Every batch is refused, as a question may take one refusal for a case to skip. */
    if (shard->merged_inputs && strtoull(shard->merged_inputs, NULL, 16) != shard->inputs_digest)
        return BAD_INPUT(err, NULL, "merge",
                         "the input files are not those that the shards ran with; merge with the "
                         "same ones, or run the shards again");
    return true;
}

static bool is_shared(const Shard *shard, size_t batch_size) {
    return shard && shard->count > 1 && batch_size >= SMALLEST_SHARED_BATCH;
}

bool shard_wants(const Shard *shard, size_t index, size_t batch_size) {
    return !is_shared(shard, batch_size) ||
           (!shard->is_done && index % shard->count == (size_t)shard->index);
}

bool shard_end_batch(Shard *shard, size_t batch_size, Error *err) {
    if (!is_shared(shard, batch_size))
        return true;
    shard->is_done = true;
    return FAILED(err, "this shard has done its share");
}

bool shard_is_done(const Shard *shard) {
    return shard && shard->is_done;
}

bool shard_json(const Shard *shard, TextList question, Journal *journal, cJSON **out, Error *err) {
    TextList lines;
    if (!journal_lines(journal, &lines, err))
        return false;
    *out = result_new(shard->arena);
    cJSON_AddStringToObject(*out, "version", prerun_revision);
    cJSON_AddNumberToObject(*out, "shard", shard->index);
    cJSON_AddNumberToObject(*out, "shards", shard->count);
    json_put(*out, "question", cJSON_CreateStringArray(question.items, (int)question.count));
    json_add_text(*out, "inputs", "%016" PRIx64, shard->inputs_digest);
    cJSON *cases = cJSON_AddArrayToObject(*out, "cases");
    for (size_t i = 0; i < lines.count; i++)
        json_append_text(cases, "%s", lines.items[i]);
    return true;
}

static bool check_shard(Arena *arena, const cJSON *shard, const char *path, const cJSON *first,
                        const char *first_path, Error *err) {
    double count = json_number(shard, "shards");
    double index = json_number(shard, "shard");
    if (!(count >= 1 && count <= MOST_SHARDS && index >= 0 && index < count) ||
        !cJSON_IsArray(json_at(shard, "cases")) || !*json_text(shard, "question.0"))
        return BAD_INPUT(err, path, NULL,
                         "is not a shard; give `merge` what a sweep printed with --shard I/N");
    const char *const keys[] = {"version", "shards", "question", "inputs"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!cJSON_Compare(json_at(shard, keys[i]), json_at(first, keys[i]), true))
            return BAD_INPUT(err, path, keys[i],
                             "does not match %s, which has %.300s; merge the shards "
                             "of one command, run on the same files",
                             first_path,
                             json_at(first, keys[i])
                                 ? json_print(arena, json_at(first, keys[i]), false)
                                 : "none");
    return true;
}

static bool learn_shard(Journal *journal, const cJSON *shard, const char *path, const char **seen,
                        Error *err) {
    int index = (int)json_number(shard, "shard");
    if (seen[index])
        return BAD_INPUT(err, path, NULL, "repeats shard %d, which %s holds; give each once", index,
                         seen[index]);
    seen[index] = path;
    const cJSON *line;
    cJSON_ArrayForEach (line, json_at(shard, "cases"))
        if (!cJSON_IsString(line) || !journal_learn(journal, line->valuestring))
            return BAD_INPUT(err, path, "cases", "one is damaged; run shard %d again", index);
    return true;
}

static bool check_complete(const char **seen, int count, Error *err) {
    int missing = 0;
    for (int i = 0; i < count; i++) {
        if (!seen[i] && missing++ == 0)
            error_write(err, STATUS_BAD_INPUT, NULL, "merge", "missing shards:");
        if (!seen[i] && missing <= 50)
            error_append(err, " %d/%d", i, count);
    }
    if (missing > 0)
        error_append(err, "%s; run the sweep with each as --shard, and give all the files",
                     missing > 50 ? " and more" : "");
    return missing == 0;
}

bool shards_merge(Arena *arena, TextList paths, Journal *journal, Shard **out, TextList *question,
                  Error *err) {
    const char **seen = ARENA_ARRAY(arena, const char *, MOST_SHARDS);
    const cJSON *first = NULL;
    for (size_t i = 0; i < paths.count; i++) {
        cJSON *shard;
        if (!json_read(arena, paths.items[i], &shard, err)) {
            file_suits_as_json(paths.items[i], FOR_MERGE, err);
            return false;
        }
        first = first ? first : shard;
        if (!check_shard(arena, shard, paths.items[i], first, paths.items[0], err) ||
            !learn_shard(journal, shard, paths.items[i], seen, err))
            return false;
    }
    *question = (TextList){0};
    const cJSON *word;
    cJSON_ArrayForEach (word, json_at(first, "question"))
        *LIST_PUSH(arena, question) = cJSON_IsString(word) ? word->valuestring : "";
    *out = ARENA_NEW(arena, Shard);
    if (strcmp(json_text(first, "version"), prerun_revision) == 0)
        (*out)->merged_inputs = json_text(first, "inputs");
    else
        (*out)->other_revision = json_text(first, "version");
    return check_complete(seen, (int)json_number(first, "shards"), err);
}

void shards_warn(const Shard *merged, cJSON *result) {
    if (merged && merged->other_revision)
        result_warn(result,
                    "The shards ran under prerun %.60s and this is %s, so every case was simulated "
                    "again, from the input files as they are now.",
                    merged->other_revision, prerun_revision);
}
