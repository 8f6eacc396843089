#pragma once

#include "reports/document.h"

/* The result of `compare`. */
void report_compare(const cJSON *result, Document *document);
