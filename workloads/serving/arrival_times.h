/* Which key of a trace of requests has the times of arrival, and in what unit. */
#pragma once

#include <stdbool.h>

typedef struct {
    int sureness;   /* that it has them: 0 for not at all, and the highest of a trace's keys wins */
    double per_s;   /* by the unit in its name; 0 when it has none */
    bool is_gap;    /* it seems to have the times between arrivals, which are not read */
    bool is_tally;  /* of tokens or requests, so it may rise without being a time */
    bool is_timely; /* it has a word or a unit of time, so it is no mere counter */
} TimeKey;

/* Takes arrival_time_ns, arrivalTimeMs, "Timestamp (s)" and the like. */
TimeKey time_key_named(const char *name);

/* Seconds from 2020, which keeps microseconds exact; NAN for what is not a date and a time. */
double date_seconds(const char *text);

/* Whether the text holds a time of day, such as 18:17:03, in any form of date or in none. */
bool holds_clock(const char *text);

/* Ticks in a second, if these are Unix times; else 0. */
double unix_ticks_per_s(double first, double last);

/* How the values of one key go, row after row. Starts as zeros. */
typedef struct {
    double count, first, last;
    double mean, squares, products; /* of the values less the first, and of those with the row */
    bool rises, falls, skips, has_gaps;
} Course;

/* NAN for a row that has no number there. */
void course_add(Course *course, double value);
/* Whether they could be times of arrival: Unix times, or values that never fall, or that follow the
 * rows closely, as in a log in order of completion or with the newest first. */
bool course_is_like_time(const Course *course);
bool course_counts_by_one(const Course *course);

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
