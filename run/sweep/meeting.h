/* Where the shards of one sweep hand each other their cases: a journal that they all add to, and
 * locks on its bytes that say who is at work on what. The system drops the locks of a shard that
 * dies, so the others take over its cases. */
#pragma once

#include "run/sweep/journal.h"

typedef struct Meeting Meeting;

/* prerun's own in the user's cache; NULL when there is no home. */
const char *meeting_default_folder(Arena *arena);

/* Makes the folder if need be, for the user alone. Shards with the same `sweep` meet. */
bool meeting_join(Arena *arena, const char *folder, uint64_t sweep, int index, int count,
                  Meeting **out, Error *err);
/* The last to go removes the file. One that goes early has not seen all of its share. */
void meeting_leave(Meeting *meeting, bool early);
/* For a file that can no longer be added to: lets go of every case, and removes it. */
void meeting_break_up(const Meeting *meeting);

/* What the shards have finished, as of the last journal_catch_up. */
Journal *meeting_journal(const Meeting *meeting);

/* False while another shard holds the case. */
bool meeting_claim(const Meeting *meeting, uint64_t digest);
void meeting_drop_claims(const Meeting *meeting);

/* Another shard is running now, or all have come: so the folder is one that they share. */
bool meeting_has_company(const Meeting *meeting);
bool meeting_left_early(const Meeting *meeting, int index);
