/* The report of one training step. */
#pragma once

#include "reports/document.h"

/* The title, the finding, throughput, phases and memory of a training result of `run`. */
void report_training(const cJSON *result, Document *document);
