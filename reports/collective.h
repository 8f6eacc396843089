#pragma once

#include "reports/document.h"

/* The result of `collective`. */
void report_collective(const cJSON *result, Document *document);
