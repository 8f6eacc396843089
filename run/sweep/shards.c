#include "run/sweep/shards.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files/known.h"
#include "base/files/use.h"
#include "base/random.h"
#include "run/sweep/meeting.h"

enum { SMALLEST_SHARED_BATCH = 4, MOST_SHARDS = 100000, LONGEST_TURN = 256 };

/* The clock decides only who simulates a case, never what comes out. A shard works on alone for a
 * while, as the others may start a little later; and it gives up waiting for one that holds a case
 * but may have been suspended. */
static const double alone_s = 3, patience_s = 120;
static const double shortest_nap_s = 0.002, longest_nap_s = 0.5;

typedef struct {
    uint64_t digest;
    int owner; /* the shard that prints it, whichever simulates it */
} Dealt;

struct Shard {
    Arena *arena;
    int index, count; /* 0 of 0 for a merge */
    TextList question;
    Journal *journal;
    Meeting *meeting; /* NULL for a sole shard, and where there is no place for one */
    bool has_company, has_shared, left_early;
    double started_s, last_news_s;
    LIST(Dealt) dealt;       /* the cases of all batches so far */
    const uint64_t *digests; /* of the present batch */
    size_t batch_size;
    uint64_t inputs_digest;     /* of the first batch's cases */
    const char *merged_inputs;  /* the same, as the shards had it */
    const char *other_revision; /* that of the shards, when it is not ours */
    const cJSON *answer;        /* as a shard printed it; may be NULL */
};

/* A folder that the user names is known to be shared, and must work. */
static bool join_the_others(Shard *shard, const char *named, Error *err) {
    const char *folder = named ? named : meeting_default_folder(shard->arena);
    uint64_t sweep = random_mix_text((uint64_t)shard->count, prerun_revision);
    for (size_t i = 0; i < shard->question.count; i++)
        sweep = random_mix_text(sweep, shard->question.items[i]);
    shard->has_company = named != NULL;
    return shard->count == 1 || !folder ||
           meeting_join(shard->arena, folder, sweep, shard->index, shard->count, &shard->meeting,
                        err) ||
           !named;
}

bool shard_open(Arena *arena, const char *text, const char *folder, TextList question,
                Journal *journal, Shard **out, Error *err) {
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
    **out = (Shard){arena, (int)index, (int)count, question, journal, .started_s = clock_now_s()};
    return join_the_others(*out, folder, err);
}

static bool is_one_of_many(const Shard *shard) {
    return shard && shard->count > 1;
}

/* Cases are dealt in turn through all batches, so that small ones are spread too. */
static int owner_of(const Shard *shard, size_t place) {
    return shard->dealt.items[shard->dealt.count - shard->batch_size + place].owner;
}

static bool copy_case(const Journal *from, const Journal *to, uint64_t digest, Error *err) {
    const char *entry = journal_find(from, digest);
    return !entry || journal_find(to, digest) || journal_record(to, digest, entry, err);
}

/* A meeting only saves time, so a shard goes on without one that fails, as on a full disk. */
static void go_on_alone(Shard *shard) {
    meeting_break_up(shard->meeting);
    shard->meeting = NULL;
    shard->has_company = false;
}

static void hand_over(Shard *shard, uint64_t digest) {
    if (shard->meeting &&
        !copy_case(shard->journal, meeting_journal(shard->meeting), digest, &(Error){0}))
        go_on_alone(shard);
}

static void deal_batch(Shard *shard, const uint64_t *digests, size_t count) {
    shard->digests = digests;
    shard->batch_size = count;
    shard->has_shared |= count >= SMALLEST_SHARED_BATCH && shard->count > 1;
    shard->last_news_s = clock_now_s();
    for (size_t i = 0; i < count; i++) {
        int owner = (int)(shard->dealt.count % (size_t)shard->count);
        *LIST_PUSH(shard->arena, &shard->dealt) = (Dealt){digests[i], owner};
        hand_over(shard, digests[i]);
    }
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
    if (shard->count > 0)
        deal_batch(shard, digests, count);
    return true;
}

static void drop_finished(const Shard *shard, Places *places) {
    size_t kept = 0;
    for (size_t i = 0; i < places->count; i++)
        if (!journal_find(shard->journal, shard->digests[places->items[i]]))
            places->items[kept++] = places->items[i];
    places->count = kept;
}

static bool fetch_finished(Shard *shard, Places *places, Error *err) {
    if (shard->meeting && !journal_catch_up(meeting_journal(shard->meeting), &(Error){0}))
        go_on_alone(shard);
    if (!shard->meeting)
        return true;
    const Journal *common = meeting_journal(shard->meeting);
    size_t before = places->count;
    for (size_t i = 0; i < places->count; i++)
        if (!copy_case(common, shard->journal, shard->digests[places->items[i]], err))
            return false;
    if (!journal_catch_up(shard->journal, err))
        return false;
    drop_finished(shard, places);
    shard->last_news_s = places->count < before ? clock_now_s() : shard->last_news_s;
    return true;
}

/* With the cases of others. Where shards cannot meet, each would end up doing the whole sweep. */
static bool may_help(Shard *shard) {
    if (shard->meeting && !shard->has_company)
        shard->has_company = meeting_has_company(shard->meeting);
    return shard->has_company || shard->batch_size < SMALLEST_SHARED_BATCH ||
           (shard->meeting && clock_now_s() - shard->started_s < alone_s);
}

/* Its own cases first. Turns get shorter towards the end of a batch, so that the shards end it
 * together. The cases claimed move to the front. */
static void claim(const Shard *shard, size_t jobs, bool helps, Places *open) {
    size_t half_share = open->count / (2 * (size_t)shard->count), claimed = 0;
    size_t most = (size_t)fmax((double)jobs, fmin((double)half_share, LONGEST_TURN));
    bool is_impatient = clock_now_s() - shard->last_news_s > patience_s;
    for (int others = 0; others <= helps && claimed == 0; others++)
        for (size_t i = 0; i < open->count && claimed < most; i++) {
            size_t place = open->items[i];
            if ((owner_of(shard, place) != shard->index) == others &&
                (!shard->meeting || meeting_claim(shard->meeting, shard->digests[place]) ||
                 is_impatient)) {
                open->items[i] = open->items[claimed];
                open->items[claimed++] = place;
            }
        }
    open->count = claimed;
}

static void nap(const Shard *shard) {
    double seconds =
        fmin(fmax((clock_now_s() - shard->last_news_s) / 8, shortest_nap_s), longest_nap_s);
    clock_nap(seconds);
}

bool shard_begin_turn(Shard *shard, size_t jobs, Places *turn, Error *err) {
    if (!is_one_of_many(shard))
        return true;
    /* Every turn is refused, as a question may take one refusal for a case to skip. */
    if (!shard->left_early) {
        if (!fetch_finished(shard, turn, err))
            return false;
        if (turn->count == 0)
            return true;
        bool helps = may_help(shard);
        claim(shard, jobs, helps, turn);
        shard->left_early = turn->count == 0 && !helps;
    }
    if (shard->left_early)
        return FAILED(err, "this shard has done its share");
    if (turn->count == 0)
        nap(shard);
    /* A case may have been finished and let go between the first look and the claim. */
    return fetch_finished(shard, turn, err);
}

bool shard_end_turn(Shard *shard, Places turn, Error *err) {
    if (!is_one_of_many(shard))
        return true;
    if (!journal_catch_up(shard->journal, err))
        return false;
    for (size_t i = 0; i < turn.count; i++)
        hand_over(shard, shard->digests[turn.items[i]]);
    if (shard->meeting)
        meeting_drop_claims(shard->meeting);
    shard->last_news_s = turn.count > 0 ? clock_now_s() : shard->last_news_s;
    return true;
}

bool shard_outlives(const Shard *shard, const Error *failure) {
    return shard && (shard->left_early || (shard->has_shared && failure->status != STATUS_FAILED));
}

static bool prints(const Shard *shard, int owner) {
    return owner == shard->index || shard->left_early || !shard->meeting ||
           meeting_left_early(shard->meeting, owner);
}

/* Of an answer and the files that it rests on, as they are now. */
static const char *answer_seal(Arena *arena, const cJSON *answer) {
    size_t since = inputs_opened();
    const cJSON *path;
    cJSON_ArrayForEach (path, json_at(answer, "files")) {
        int descriptor;
        if (cJSON_IsString(path) && input_file_open(path->valuestring, &descriptor, &(Error){0}))
            close(descriptor);
    }
    return arena_printf(arena, "%016" PRIx64,
                        random_mix_text(inputs_digest(since), json_text(answer, "result")));
}

/* Listing a large job's layouts can take longer than simulating them, so `merge` is spared
 * that too. */
static void add_answer(Arena *arena, const cJSON *result, cJSON *out) {
    TextList paths = inputs_paths(arena);
    cJSON *answer = cJSON_AddObjectToObject(out, "answer"),
          *files = cJSON_AddArrayToObject(answer, "files");
    for (size_t i = 0; i < paths.count; i++)
        json_append_text(files, "%s", paths.items[i]);
    cJSON_AddStringToObject(answer, "result", json_print(arena, result, false));
    cJSON_AddStringToObject(answer, "seal", answer_seal(arena, answer));
}

cJSON *shards_answer(const Shard *merged) {
    if (!merged || !merged->answer || merged->other_revision ||
        strcmp(json_text(merged->answer, "seal"), answer_seal(merged->arena, merged->answer)) != 0)
        return NULL;
    cJSON *result = cJSON_Parse(json_text(merged->answer, "result"));
    return result ? json_adopt(merged->arena, result) : NULL;
}

bool shard_close(Shard *shard, const cJSON *answer, cJSON **out, Error *err) {
    if (!journal_catch_up(shard->journal, err))
        return false;
    if (shard->meeting)
        meeting_leave(shard->meeting, shard->left_early);
    *out = result_new(shard->arena);
    cJSON_AddStringToObject(*out, "version", prerun_revision);
    cJSON_AddNumberToObject(*out, "shard", shard->index);
    cJSON_AddNumberToObject(*out, "shards", shard->count);
    json_put(*out, "question",
             cJSON_CreateStringArray(shard->question.items, (int)shard->question.count));
    json_add_text(*out, "inputs", "%016" PRIx64, shard->inputs_digest);
    cJSON *cases = cJSON_AddArrayToObject(*out, "cases");
    for (size_t i = 0; i < shard->dealt.count; i++) {
        const char *line = journal_line(shard->journal, shard->dealt.items[i].digest);
        if (line && prints(shard, shard->dealt.items[i].owner))
            json_append_text(cases, "%s", line);
    }
    if (answer && !shard->left_early && prints(shard, 0) &&
        !json_find_non_finite(shard->arena, answer))
        add_answer(shard->arena, answer, *out);
    return true;
}

/* A shard that was killed leaves its output empty, or cut short. */
static bool read_shard(Arena *arena, const char *path, cJSON **out, Error *err) {
    if (json_read(arena, path, out, err))
        return true;
    struct stat status;
    if (!file_suits_as_json(path, FOR_MERGE, err) || stat(path, &status) != 0 ||
        !S_ISREG(status.st_mode))
        return false;
    if (status.st_size == 0)
        return BAD_INPUT(err, path, NULL, "is empty, as when its shard is stopped; run it again");
    error_append(err, ". If its shard was stopped, run it again");
    return false;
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
    const cJSON *first = NULL, *answer = NULL;
    for (size_t i = 0; i < paths.count; i++) {
        cJSON *shard;
        if (!read_shard(arena, paths.items[i], &shard, err))
            return false;
        first = first ? first : shard;
        answer = answer ? answer : json_at(shard, "answer");
        if (!check_shard(arena, shard, paths.items[i], first, paths.items[0], err) ||
            !learn_shard(journal, shard, paths.items[i], seen, err))
            return false;
    }
    *question = (TextList){0};
    const cJSON *word;
    cJSON_ArrayForEach (word, json_at(first, "question"))
        *LIST_PUSH(arena, question) = cJSON_IsString(word) ? word->valuestring : "";
    *out = ARENA_NEW(arena, Shard);
    **out = (Shard){arena, .answer = answer};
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
