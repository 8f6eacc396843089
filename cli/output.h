/* Where a result goes: standard output, and the files that flags ask for. */
#pragma once

#include "cli/command.h"

/* Finds a file that cannot be written before the work is done, not after. */
bool output_check(const Invocation *asked, Error *err);

/* `asked` has the output flags, and `answered` gave the result: they differ after a redirect. */
bool output_result(const Invocation *asked, const Invocation *answered, cJSON *result, Error *err);

/* When the reader has closed the pipe, the error's message is empty. */
bool output_text(const char *text, Error *err);
void output_error(Arena *arena, const Error *err);
