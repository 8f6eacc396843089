/* The formats that prerun can name, whether it reads them or not, so that a file in the wrong place
 * is refused for what it is. Naming looks only at a file's start, and reads nothing into it. */
#pragma once

#include "base/error.h"

/* The places where a file can be given. */
typedef enum {
    FOR_WORKLOAD = 1 << 0,
    FOR_MODEL = 1 << 1,
    FOR_SOFTWARE = 1 << 2,
    FOR_PLATFORM = 1 << 3,
    FOR_DEVICE = 1 << 4,
    FOR_SCENARIO = 1 << 5,
    FOR_CALIBRATION = 1 << 6,
    FOR_MEASUREMENTS = 1 << 7,
    FOR_NCCL_LOG = 1 << 8,
    FOR_REQUESTS = 1 << 9,
    FOR_TRACE = 1 << 10,
    FOR_MERGE = 1 << 11,
} FileUse;

typedef struct {
    const char *what;   /* with its article */
    unsigned uses;      /* FileUse bits; none for a format that is not read */
    const char *remedy; /* when it is in the wrong place; may be NULL. FILE stands for its path */

    /* A file is of this format by its name, unless it holds JSON; or by all else that is given. */
    const char *suffixes; /* between spaces */
    struct {
        const char *bytes;
        size_t length, offset;
    } magic;
    const char *keys;     /* between spaces: JSON with one of them at its top */
    const char *marks[2]; /* anywhere; alone, they describe text that is not JSON */
    const char *unless;
    bool (*has_signs)(const char *text); /* in place of marks, where a reader asks the same */
    bool is_generic;                     /* a syntax, which counts only when nothing tells more */
} KnownFormat;

/* In the order tried, up to a row whose `what` is NULL. */
extern const KnownFormat known_formats[];

/* The format of a file with this name that starts with these bytes; NULL when it is not known. Of
 * several that fit, one for a `wanted` use is preferred. */
const KnownFormat *known_format(const char *name, const char *bytes, size_t length,
                                unsigned wanted);
/* The same for a file on disk, gzipped or not. */
const KnownFormat *known_format_of_file(const char *path, unsigned wanted);
/* Only those that no reader of text could take. */
const KnownFormat *known_binary_format(const char *name, const char *bytes, size_t length);

/* Always false. `wanted` may be 0. */
bool refuse_format(const KnownFormat *format, const char *path, FileUse wanted, Error *err);

/* Bad input when the file is known to be for another use, or for none; else *err is untouched.
 * Marks in text are only likely signs, so ask after a reader of text has failed. */
bool file_suits(const char *path, FileUse wanted, Error *err);
/* The same where only JSON will do. Keys are sure signs, so this may be asked of any file. */
bool file_suits_as_json(const char *path, FileUse wanted, Error *err);
