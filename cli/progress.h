/* A line on the terminal's standard error for work that takes over a second. A process of its own
 * draws it, so that it moves during one long simulation or read too. */
#pragma once

#include "run/runner.h"

typedef struct Progress Progress;

/* Makes the runner report to it. NULL, which progress_stop accepts, when there is no terminal. If a
 * signal ends the process first, `last_words` take the line's place. One at a time. */
Progress *progress_start(Runner *runner, const char *last_words);
void progress_stop(Progress *progress);
