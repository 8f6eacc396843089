/* The program's messages speak of flags and keys, and the form's of its fields. */
#pragma once

#include "cli/web/question/question.h"

/* Whether the word is the field's flag, or its key as seen from anywhere above it. */
bool wording_names(Arena *arena, const char *word, const FormField *field);
bool wording_mentions(Arena *arena, const char *message, const FormField *field);

/* A reason such as "is 0" speaks of the key or file that it was written for. */
bool wording_lacks_subject(Arena *arena, const char *reason);

/* Puts labels for flags and keys, and leaves out advice that cannot be followed on the form. */
const char *wording_plain(const Question *question, const char *message);
/* The same for a message about a dropped file, whose own keys and flags stay as they are. */
const char *wording_about_file(const Question *question, const char *message);
/* The same for a report's prose, of which only advice for the command line is left out. */
const char *wording_in_report(const Question *question, const char *prose);
/* With the key or line at fault, but not the file's name. */
const char *wording_of_file(const Question *question, const Error *err);
