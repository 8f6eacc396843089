/* Request traces: a table with a prompt length, an output length and perhaps a time in each row, or
 * JSON lines, which may also name each prompt's blocks. */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

enum { MAX_REQUESTS = 5000000, MAX_REQUEST_TOKENS = 10000000 };

typedef struct {
    double arrival_s;
    int input_tokens, output_tokens;
    /* The prompt starts with these blocks, which other requests may share. */
    int block_count, block_tokens;
    const uint64_t *blocks;
} RequestShape;

typedef struct {
    LIST(RequestShape) rows; /* by arrival, the first at 0 */
    bool timed;
    int skipped; /* rows with no prompt or no output: failed requests */
    const char *time_key;
    enum {
        TIMES_SURE, /* or there are none */
        TIMES_ASSUMED_MS,
        TIMES_WITHOUT_UNIT, /* they are as written */
        TIMES_UNREAD,       /* time_key may have them, in a way that is not known */
    } doubt;
} RequestTrace;

/* CSV, JSON lines or a JSON list; plain or gzipped. */
bool request_trace_read(Arena *arena, const char *path, RequestTrace *out, Error *err);
/* Bad input when its times are in doubt. A load with a rate of its own needs only their pattern. */
bool request_trace_check_times(const RequestTrace *trace, const char *path, bool has_rate,
                               Error *err);
