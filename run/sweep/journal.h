/* The finished cases of a sweep, by their digests, so that it can be resumed or merged. An entry is
 * one line of text, which the journal does not look into. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/text.h"

/* The version and a hash of the source, which the build writes. Results of two revisions never mix.
 */
extern const char prerun_revision[];

typedef struct Journal Journal;

/* Reads the file if it exists, and adds to it from then on. With no path it is kept in memory. */
bool journal_open(Arena *arena, const char *path, Journal **out, Error *err);
/* The same for a file that is open, which the arena will close. */
bool journal_adopt(Arena *arena, const char *path, int file, Journal **out, Error *err);

/* NULL unless the journal had the case when it last caught up, or has learnt it. */
const char *journal_find(const Journal *journal, uint64_t digest);
/* Any process may call it. No signal but SIGKILL cuts the line short. */
bool journal_record(const Journal *journal, uint64_t digest, const char *entry, Error *err);
/* Reads what has been recorded since it was opened or last caught up, by whichever process. */
bool journal_catch_up(Journal *journal, Error *err);

/* Waits, for two minutes at most, until no other process is recording, and keeps them from it until
 * journal_unlock. It locks the file's first byte alone. */
void journal_lock(const Journal *journal);
void journal_unlock(const Journal *journal);
int journal_descriptor(const Journal *journal);

/* The entry with its digest and checksum; NULL like journal_find. */
const char *journal_line(const Journal *journal, uint64_t digest);
/* Takes such a line, which must last as long. False for one that was cut or changed. */
bool journal_learn(Journal *journal, const char *line);
