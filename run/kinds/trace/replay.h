/* One step of a trace, made ready to simulate. */
#pragma once

#include "run/trial/trial.h"
#include "traces/formats.h"
#include "traces/lowering.h"
#include "traces/widen.h"

typedef struct {
    RankLayout layout;
    Replicas replicas;
    WhatIf what_if;
    Lowered lowered;
} ReplayPlan;

bool replay_plan(const Trial *trial, const Step *step, ReplayPlan *out, Error *err);

/* Adds the warnings and the "assumptions" that a plan calls for. */
void replay_add_notes(const Trial *trial, const ReplayPlan *plan, cJSON *result);
