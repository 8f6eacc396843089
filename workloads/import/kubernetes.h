/* A Kubernetes manifest, for the readers of scripts. */
#pragma once

#include "base/error.h"
#include "base/text.h"

typedef struct {
    Text script;     /* starts each container once, with its environment */
    double gpus;     /* of all the pods; 0 or NAN when it does not say */
    size_t values;   /* that were looked at */
    bool has_copies; /* of some pod */
} Manifest;

bool manifest_recognise(const char *text);
/* Takes every document of the file. */
bool manifest_read(Arena *arena, const char *path, const char *text, Manifest *out, Error *err);
