/* What nccl-tests saves with -J. It says what the printed log says, and so is read as that. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

bool nccl_json_recognise(const char *text);
/* Replaces *text by the lines that the same run printed. */
bool nccl_json_as_printed(Arena *arena, const char *path, char **text, Error *err);
