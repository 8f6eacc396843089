/* The report of each command, from its JSON result. */
#pragma once

#include "reports/document.h"

void report_advice(const cJSON *result, Document *document);
void report_calibrate(const cJSON *result, Document *document);
void report_collective(const cJSON *result, Document *document);
void report_compare(const cJSON *result, Document *document);
void report_export(const cJSON *result, Document *document);
void report_plan(const cJSON *result, Document *document);
void report_platform(const cJSON *result, Document *document);
/* Of `replay` too. */
void report_run(const cJSON *result, Document *document);
void report_scale(const cJSON *result, Document *document);
void report_size(const cJSON *result, Document *document);
void report_stress(const cJSON *result, Document *document);

/* A part of the reports of `plan` and `size`. */
void report_export_command(const cJSON *result, Document *document);
