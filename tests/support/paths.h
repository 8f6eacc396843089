/* Where tests find the program, the project's own files and the reference data beside it. */
#pragma once

#include "base/arena.h"

const char *source_path(Arena *arena, const char *relative);
const char *build_path(Arena *arena, const char *relative);

/* A file under $PRERUN_SHARED, or under ../shared by default; NULL when it is absent. */
const char *shared_path(Arena *arena, const char *relative);
