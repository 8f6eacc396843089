/* The reports of `run` and `scale` on a serving workload. */
#pragma once

#include "reports/document.h"

void report_serving(const cJSON *result, Document *document);

/* report_scale, with what only serving has: a sweep over load, and the highest rates. */
void report_any_scale(const cJSON *result, Document *document);

/* A serving bottleneck's name, in words. */
const char *serving_bottleneck_label(const char *name);
