/* The report of `stress`. */
#pragma once

#include "reports/document.h"

void report_stress(const cJSON *result, Document *document);
