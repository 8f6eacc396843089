/* The report of `scale`. */
#pragma once

#include "reports/document.h"

void report_scale(const cJSON *result, Document *document);
