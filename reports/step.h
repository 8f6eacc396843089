/* The parts of a report that every simulated step shares. Each leaves out what the result lacks. */
#pragma once

#include "reports/document.h"

/* A cause's name for people: "pipeline bubble". */
const char *cause_label(Arena *arena, const char *cause);

void report_breakdown(const cJSON *result, Document *document);
/* The slowest ranks, the busiest links, and the timeline. */
void report_cluster(const cJSON *result, Document *document);
void report_failures(const cJSON *result, Document *document);
