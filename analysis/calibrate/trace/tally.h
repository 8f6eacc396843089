/* A step's kernel time by class of operator, as a trace recorded it and as a workload has it. */
#pragma once

#include "run/trial/trial.h"

typedef enum {
    CLASS_PRODUCTS,
    CLASS_ATTENTION,
    CLASS_POINTWISE, /* norms, activations and copies within the GPU */
    CLASS_OPTIMIZER,
    CLASS_COUNT,
} OperatorClass;
extern const char *const operator_class_names[];

/* Sums over the recorded ranks. Kernels take what they would with no collective beside them. */
typedef struct {
    double seconds[CLASS_COUNT];
    /* Of the products, where a trace's names tell. bf16 counts as fp16, and mxfp8 as fp8. */
    double products_s[PRECISION_COUNT];
    double unknown_s;  /* of kernels whose names tell no class */
    double launch_s;   /* the host's work between launches */
    double attentions; /* forward passes of fused attention */
    double flops;      /* 0 for a trace that does not state them */
    bool trains;       /* of a trace: some kernel is of a backward pass or an optimizer */
} Tally;

/* `overlap_slowdown` is taken out of the kernels that ran beside collectives. */
Tally tally_recorded(const Recording *recording, double overlap_slowdown);

Tally tally_modelled(const Recording *recording, const Trial *trial, const Job *job);

typedef struct {
    double slowdown; /* as a Job's; NAN when the trace does not show it */
    double error;    /* its standard error */
} Overlap;

/* From kernels that ran both with and without a collective beside them. */
Overlap overlap_recorded(const Recording *recording);
