/* Sorting that several folders need. */
#pragma once

#include <stddef.h>

/* Into rising order. */
void sort_numbers(double *numbers, size_t count);
