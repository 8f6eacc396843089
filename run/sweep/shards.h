/* A sweep split among machines. A sweep is a row of batches, each of which may depend on the ones
 * before. So every shard asks the whole question, simulates the cases that no other has claimed,
 * and takes the rest from their meeting. A shard that meets no other stops after its share of a
 * batch. Merging takes the answer from a shard that came to the end, or else asks the question
 * again with all the shards' cases in its journal. */
#pragma once

#include "base/json/json.h"
#include "run/sweep/journal.h"

typedef struct Shard Shard;

/* `text` is "I/N", and `question` the command line's words. `folder` is where the user has the
 * shards meet, or NULL. The journal gets every case that the shard comes to know. */
bool shard_open(Arena *arena, const char *text, const char *folder, TextList question,
                Journal *journal, Shard **out, Error *err);
/* Whether a sweep's failure still leaves the shard something to print: it was cut short on purpose,
 * or has found what `merge` should report. */
bool shard_outlives(const Shard *shard, const Error *failure);
/* Gives what the shard prints. `answer` is the sweep's, or NULL. */
bool shard_close(Shard *shard, const cJSON *answer, cJSON **out, Error *err);

/* Reads all the shards of one sweep into the journal, and gives their question. *out stands for
 * the whole sweep. */
bool shards_merge(Arena *arena, TextList paths, Journal *journal, Shard **out, TextList *question,
                  Error *err);
/* What a shard found from files that are still the same; else NULL. */
cJSON *shards_answer(const Shard *merged);
/* Says so when merged shards were of no use, being another revision's. */
void shards_warn(const Shard *merged, cJSON *result);

/* For the runner. All but shard_close accept NULL for no shard. */
typedef LIST(size_t) Places; /* of cases, in their batch */

/* The digests must last until the next batch. */
bool shard_begin_batch(Shard *shard, const uint64_t *digests, size_t count, Error *err);
/* Narrows *turn from the unfinished cases to those to simulate now, which may be none. Others may
 * have come into the journal. Fails when the shard has done its share. */
bool shard_begin_turn(Shard *shard, size_t jobs, Places *turn, Error *err);
/* Hands them to the other shards, once they are in the journal. */
bool shard_end_turn(Shard *shard, Places turn, Error *err);
