/* The files that were dropped on the form. They lie in a private temporary folder, each in a folder
 * of its own, until the server stops or needs their room. */
#pragma once

#include "cli/web/form.h"

enum {
    MAX_UPLOAD_BYTES = 256 << 20,
    MAX_KEPT_BYTES = 1 << 30,
    MAX_KEPT_FILES = 1024,
    MAX_QUESTION_FILES = 128,
};

/* What a question puts beside the dropped files. No upload has one of these names. */
#define TRACE_FOLDER "trace"
#define POINTS_FILE "prerun-points.json"
#define CALIBRATION_STEM "prerun-calibration-" /* with a machine's number */
#define OUTPUT_FOLDER "prerun-kit"

typedef struct {
    Arena *arena; /* its own */
    const char *id, *name, *folder;
    int descriptor; /* while it arrives */
    size_t bytes;
    /* Once it is kept. */
    FileRole role;
    FormTask task;
    const cJSON *about; /* as recognise.h has it */
} Upload;

typedef LIST(const Upload *) Files;
typedef struct Uploads Uploads;

/* Removed, with all in it, when the arena is freed. */
bool uploads_open(Arena *arena, Uploads **out, Error *err);

/* The name is made one that can only stand for a file in the current folder. Every upload that
 * was begun is then either kept or dropped. */
bool upload_begin(Uploads *uploads, const char *name, Upload **out, Error *err);
/* The oldest files make room for it. */
bool upload_add(Uploads *uploads, Upload *upload, const char *bytes, size_t length, Error *err);
void upload_keep(Uploads *uploads, Upload *upload, const char *about);
void upload_drop(Uploads *uploads, Upload *upload);

/* NULL when there is none. */
const Upload *uploads_find(const Uploads *uploads, const char *id);

/* A new folder that holds these files and nothing else, until the arena is freed. Several files of
 * a trace are in TRACE_FOLDER. */
bool uploads_lay_out(Uploads *uploads, Arena *arena, Files files, const char **folder, Error *err);

size_t files_count(Files files, FileRole role);
