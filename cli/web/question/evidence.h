/* What the user measured, as files for the command to read. `before` gets the shell lines that make
 * them. */
#pragma once

#include "analysis/scale/question.h"
#include "cli/web/question/question.h"

/* Sets each machine's calibration: the one that was dropped, fitted further to any benchmarks. */
bool evidence_calibrate(Question *question, Text *before, Error *err);

/* The typed points and the dropped runs as one file; NULL when there are none. */
bool evidence_points(const Question *question, const ScaleQuestion *scaling, Text *before,
                     const char **path, Error *err);
