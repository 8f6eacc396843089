/* What a dropped file is, as the program's own readers tell. */
#pragma once

#include "cli/web/files/uploads.h"

typedef struct {
    const Form *form;
    const Upload *upload;
} Dropped;

/* An errand, in the file's own folder, where no path inside it can lead anywhere. Takes a Dropped,
 * and gives "errors", or else:
 *   "id", "name", "role"
 *   "read", "assumed"  sentences for the user
 *   "task"             for a file that suits only one
 *   "tells_job"        true when it says what the job is, and "tells_model" when it has the model
 *   "is_json"          of a platform: whether another can name it as its base
 *   "set"              of a topology: the platform's keys that it states */
unsigned file_recognise(Arena *arena, void *context, cJSON *body);
