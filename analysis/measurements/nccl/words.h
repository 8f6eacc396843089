/* A line of an nccl-tests log, cut into words. A launcher's label may take any number of the first
 * ones, so readers look for what they want and never count from the start. */
#pragma once

enum { MAX_WORDS = 48 };

typedef struct {
    char *items[MAX_WORDS];
    int count;
} Words;

/* In place. */
Words words_of_line(char *line);
/* The first from `start` on, in any letter case; -1 when there is none. */
int words_find(const Words *words, int start, const char *word);
/* NAN for anything but a finite number. A decimal comma is the locale's. */
double words_number(const Words *words, int index);
