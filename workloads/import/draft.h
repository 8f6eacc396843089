/* A workload while an importer writes it. */
#pragma once

#include "base/json/json.h"
#include "base/text.h"

typedef struct {
    Arena *arena;
    const char *file;
    cJSON *settings; /* a copy of the tool's, from which a reader may take what it uses */
    TextList used;   /* or else the paths that it has used; the rest is listed as ignored */
    cJSON *workload;
    cJSON *imported, *ignored, *assumed, *needs;
    Error *err;
    bool failed; /* *err holds the first fault */
} Draft;

/* Of a training workload. `software` is its profile, or NULL. */
Draft draft_start(Arena *arena, Source settings, const char *tool, const char *software,
                  Error *err);

/* Paths are dotted, from the workload's root. */
void draft_number(Draft *draft, const char *path, double value);
void draft_text(Draft *draft, const char *path, const char *text);
void draft_flag(Draft *draft, const char *path, bool value);
void draft_drop(Draft *draft, const char *path);
void draft_refuse(Draft *draft, const char *where, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Asks for a key that the file lacks: --set must supply it. */
void draft_need(Draft *draft, const char *key);
bool draft_is_needed(const Draft *draft, const char *key);
/* Forgets the needs for keys that the workload has by now. */
void draft_forget_met_needs(Draft *draft);
/* Takes from another importer's workload the keys that the draft neither has nor needs, and all
 * that it needs and assumes. What it ignored is left to the caller. */
void draft_lay_over(Draft *draft, const cJSON *other);
