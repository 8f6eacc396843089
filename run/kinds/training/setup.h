/* A training workload on the GPUs of one trial. */
#pragma once

#include "run/trial/trial.h"
#include "workloads/training/divide.h"
#include "workloads/training/step/step.h"

typedef struct {
    const Trial *trial;
    Training training;
    Layout layout;
    Setting setting;
} TrainingSetup;

/* Checks the workload against the GPUs. Warnings go into `result`. */
bool training_set_up(const Trial *trial, TrainingSetup *out, cJSON *result, Error *err);

/* The stage and device with the least memory to spare. */
const Device *training_tightest(const TrainingSetup *setup, int *stage);

/* result.c: adds the keys of `run`. */
void training_describe(const TrainingSetup *setup, const Outcome *outcome, cJSON *result);

/* mixed.c: under a weighted split, gives each replica sequences in proportion to its speed. */
bool training_split_batch(TrainingSetup *setup, Error *err);
/* Adds "mixed_devices" when the ranks' devices differ. It takes two more simulations. */
bool training_describe_mixed(const TrainingSetup *setup, const Outcome *outcome, cJSON *result,
                             Error *err);

/* A remedy may move any stage onto any device, so it must fit the smallest. */
Room training_room(const Platform *platform, bool ignore_memory);
