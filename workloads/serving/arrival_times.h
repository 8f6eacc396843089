/* Which key of a trace of requests has the times of arrival, and in what unit. */
#pragma once

#include <stdbool.h>

typedef struct {
    int sureness;  /* that it has them: 0 for not at all, and the highest of a trace's keys wins */
    double per_s;  /* by the unit in its name; 0 when it has none */
    bool is_gap;   /* it seems to have the times between arrivals, which are not read */
    bool is_tally; /* of tokens or requests, so it may rise without being a time */
} TimeKey;

/* Takes arrival_time_ns, arrivalTimeMs, "Timestamp (s)" and the like. */
TimeKey time_key_named(const char *name);

/* Seconds from 2020, which keeps microseconds exact; NAN for what is not a date and a time. */
double date_seconds(const char *text);

/* The published forms whose times have a unit that their key does not name. */
typedef enum {
    FORM_OTHER,
    FORM_IN_SECONDS,    /* BurstGPT and Vidur */
    FORM_MOONCAKE,      /* its keys, and its blocks of 512 tokens */
    FORM_MOONCAKE_KEYS, /* and no blocks */
} TraceForm;

typedef struct {
    double first, last, count;
    bool has_fractions;
} Ticks;

/* Ticks in a second, for a key that names no unit; 0 when that would be a guess. */
double ticks_per_s(TraceForm form, Ticks ticks, bool *is_assumed);
