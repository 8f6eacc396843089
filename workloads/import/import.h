/* Other tools' settings as workloads. A format is a reader and a row in import.c.
 *
 * Such a file seldom says everything, so the workload carries an "imported" member: what was
 * ignored or assumed, the keys that --set must still supply, and facts, such as an accumulation
 * count, that complete.c turns into keys once the GPUs are known. */
#pragma once

#include "base/json/json.h"
#include "base/text.h"

enum { MAX_IMPORT_BYTES = 64 << 20 };

/* "a, b or c", for messages. */
const char *import_format_names(Arena *arena);

/* Sets out->json when the file is one of these, and leaves it NULL otherwise. */
bool import_recognise(Arena *arena, const char *path, Source *out, Error *err);
/* The same for a file's text. The files that it names are found beside `path`. */
bool import_text(Arena *arena, const char *path, const char *text, Source *out, Error *err);

/* The same for the table of arguments in a Megatron-LM log. */
bool import_megatron_table(Arena *arena, const char *path, char *text, Source *out, Error *err);

/* Whether what the workload means may depend on the count of GPUs. */
bool import_needs_gpus(Source workload);

/* Replaces an imported workload by the plain one that it means on `gpus`, and warns of
 * what was ignored. Bad input, naming each --set, while facts are missing. Leaves any other
 * workload as it is. With `gpus` 0, an accumulation count is not applied. */
bool import_complete(Arena *arena, Source *workload, int gpus, TextList *warnings, Error *err);
