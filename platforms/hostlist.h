/* Slurm's host lists, such as "gpu[01-04,09],rack[1-2]n[1-8]". */
#pragma once

#include "base/error.h"
#include "base/text.h"

enum { MAX_HOSTLIST_NAMES = 1 << 20 };

/* Appends the names to *out, in order; bad input at file and where. */
bool hostlist_expand(Arena *arena, const char *text, const char *file, const char *where,
                     TextList *out, Error *err);
