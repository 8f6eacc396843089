/* The reports of a replayed trace, and of an export. */
#pragma once

#include "reports/document.h"

void report_replay(const cJSON *result, Document *document);
void report_export(const cJSON *result, Document *document);
