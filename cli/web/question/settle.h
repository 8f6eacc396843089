/* From the user's choices to a whole command: checks them, and derives all that they leave open. */
#pragma once

#include "analysis/scale/question.h"
#include "cli/web/question/command.h"

typedef struct {
    FormJob job;
    ScaleQuestion scaling; /* in that view */
    TextList words;
    Text before; /* shell lines that make the files that the command reads */
} Settled;

/* False after a complaint. Either way, the question's findings have what the page should show. */
bool question_settle(Arena *arena, Question *question, Settled *out);
