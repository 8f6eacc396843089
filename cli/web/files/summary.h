/* Sentences on what was read from a dropped file, and on what is assumed where it is silent. */
#pragma once

#include "analysis/measurements/measurements.h"
#include "cli/web/form.h"

typedef struct {
    Arena *arena;
    const Form *form;
    cJSON *json; /* with the lists "read" and "assumed" */
} Summary;

void summarise_model(const Summary *summary, const Model *model);
void summarise_job(const Summary *summary, const cJSON *workload);
void summarise_platform(const Summary *summary, const Platform *platform);
void summarise_topology(const Summary *summary, const Import *import);
void summarise_requests(const Summary *summary, const RequestTrace *trace);
void summarise_calibration(const Summary *summary, const Calibration *calibration);
void summarise_measurements(const Summary *summary, const Measurements *file);

/* Those of one server, as in "8 x h100-80gb". */
const char *summary_of_gpus(Arena *arena, const Platform *platform);
