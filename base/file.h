/* Reading files as people save them, and writing them whole or not at all. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* The file as UTF-8 with \n line ends and no byte-order mark, whether it was saved so, in UTF-16,
 * in Latin-1 or gzipped. Refuses folders, binary data and more than max_bytes. */
bool file_read_text(Arena *arena, const char *path, size_t max_bytes, char **out, Error *err);

/* A pipe can be read only once. When *path is one, reads its text and sets *path to a file in
 * memory that holds it for as long as the process lives. */
bool file_hold_pipe(Arena *arena, const char **path, Error *err);

/* Cuts the next line off *rest, in place; NULL after the last one. */
char *next_line(char **rest);

bool file_write(const char *path, const void *bytes, size_t length, Error *err);

/* `path` as seen from the folder of `file`; itself when it is absolute or `file` is NULL. */
const char *path_beside(Arena *arena, const char *file, const char *path);

/* The same path from the root, which need not exist. */
const char *path_absolute(Arena *arena, const char *path);
bool path_exists(const char *path);
bool path_is_folder(const char *path);
