/* A file read piece by piece, gzipped or not. */
#pragma once

#include <zlib.h>

#include "base/error.h"

typedef struct {
    const char *path;
    gzFile file;
    size_t offset; /* of the next byte, unpacked */
} Input;

bool input_open(const char *path, Input *out, Error *err);
void input_close(Input *input);

/* *count falls short of `size` only at the end. A damaged or cut gzip stream is bad input. */
bool input_read(Input *input, void *buffer, size_t size, size_t *count, Error *err);
