/* One question being answered in a process of its own, by the command line's own code. */
#pragma once

#include "base/child.h"
#include "cli/web/reply.h"

bool simulation_start(Question *question, Child *out, Error *err);

/* Once the child has ended: {"command", "result", "page"}, or its error beside a field. */
Reply simulation_finish(Arena *arena, const Question *question, Child *child);
