/* The report of `calibrate`. */
#pragma once

#include "reports/document.h"

void report_calibrate(const cJSON *result, Document *document);
