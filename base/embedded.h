/* Files of the source tree that the build compiles in: presets and the pages' assets. */
#pragma once

#include <stddef.h>

typedef struct {
    const char *path; /* from the project's root, such as workloads/presets/models/gpt3-175b.json */
    const char *text; /* ends in NUL */
    size_t length;
} EmbeddedFile;

/* Sorted by path; the last row's path is NULL. */
extern const EmbeddedFile embedded_files[];

/* NULL when no such file was compiled in. */
const char *embedded_text(const char *path);
