/* Work for one request, in a process of its own that can read only one folder. All that touches a
 * dropped file or simulates is an errand. */
#pragma once

#include "base/child.h"
#include "cli/web/reply.h"

/* Runs in the child. It fills the body of the reply, and returns its HTTP status. */
typedef unsigned (*ErrandWork)(Arena *arena, void *context, cJSON *body);

typedef struct {
    Child child;
    int news_fd; /* readable when the child has told of its progress */
} Errand;

bool errand_start(ErrandWork work, void *context, const char *folder, Errand *out, Error *err);
/* Adds the lines of JSON that the child has sent since the last call. */
void errand_take_news(const Errand *errand, Text *lines);
/* Once the child has ended. */
Reply errand_finish(Arena *arena, Errand *errand);
/* Ends the child, and with it all that it started. */
void errand_abandon(Errand *errand);

/* These two are for the child. */
void errand_tell(const cJSON *news);
/* The text, with each path in the errand's folder as seen from there. */
const char *errand_without_folder(Arena *arena, const char *text);
