/* Writes made-up Kineto traces. Times are microseconds, as in the files. */
#pragma once

#include <stdbool.h>

#include "base/text.h"

typedef struct {
    Text text;
    int rank, world_size;
    double clock_us;   /* added to every time */
    int correlation;   /* of the last call */
    bool states_waits; /* with cuda_sync events */
} KinetoWriter;

KinetoWriter kineto_writer(Arena *arena, int rank, int world_size);

/* `args` is the inside of an object, or "". */
void write_event(KinetoWriter *writer, const char *category, const char *name, double start_us,
                 double duration_us, const char *args);
void write_call(KinetoWriter *writer, const char *name, double start_us, double duration_us);

typedef struct {
    const char *name;     /* NULL for a product */
    const char *category; /* NULL for a kernel */
    int stream;
    double launch_us; /* below 0 for a launch that is not in the file */
    double start_us, duration_us;
    const char *args;
} Launched;

void write_launched(KinetoWriter *writer, Launched op);

/* The args of a collective over a list of ranks, such as "0, 1". */
const char *collective_args(Arena *arena, const char *name, double bytes, const char *ranks,
                            const char *description);

/* What `waiting` gets next waits for what `awaited` has been given so far. */
void write_stream_wait(KinetoWriter *writer, int waiting, int awaited, double at_us);

/* Writes rank-N.json in the arena's scratch folder, and returns the folder. */
const char *kineto_save(KinetoWriter *writer);
