/* The report of `run` on a serving workload. */
#pragma once

#include "reports/document.h"

void report_serving(const cJSON *result, Document *document);

/* A serving bottleneck's name, in words. */
const char *serving_bottleneck_label(const char *name);
