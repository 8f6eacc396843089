/* The files that this process reads, and those that it will write. Every input is opened here, so
 * no output can replace one, however the two are named. Like the file system that it mirrors, the
 * record is one for the whole process. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/text.h"

/* Opens an input at its start; the caller closes *descriptor. A pipe is kept in memory, so that it
 * can be opened again. A file that an output has claimed is bad input. */
bool input_file_open(const char *path, int *descriptor, Error *err);

/* From now on, only what lies in the current folder exists for this process and its children: for
 * input_file_open, path_exists and path_is_folder. The folder must hold no symbolic link. */
void inputs_confine(void);
bool input_is_in_reach(const char *path);

/* A running count of the inputs opened, to give to inputs_digest later. */
size_t inputs_opened(void);
/* Counts as opened again those from one such count to another. */
void inputs_count_again(size_t since, size_t until);
/* A hash of the names and the whole content of the inputs opened since then. */
uint64_t inputs_digest(size_t since);
/* The names of all the inputs opened, each once. */
TextList inputs_paths(Arena *arena);

/* Reserves a path for the option that will write it: bad input when the process has read that file,
 * or another option has claimed it. */
bool output_claim(const char *option, const char *path, Error *err);

/* The same checks for the files of a folder, once all inputs have been read: those that it holds
 * now, and those whose names it may come to hold. */
bool output_check_folder(const char *folder, TextList old_files, bool (*is_own)(const char *name),
                         Error *err);

/* False once a claimed file has been asked for as an input, even if that error was passed over. */
bool outputs_are_clear(Error *err);
