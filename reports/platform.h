/* The report of `platform`. */
#pragma once

#include "reports/document.h"

void report_platform(const cJSON *result, Document *document);
