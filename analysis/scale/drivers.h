/* What makes the band's width at the last count, and the cheapest way to pin each part. */
#pragma once

#include "analysis/scale/study.h"

/* The index that stands for what the simulator misses, after the inputs. */
enum { DRIVER_MISSES = INPUT_COUNT, DRIVER_COUNT };

/* Shares, summing to 1, of the width of the first metric at a point, or of its efficiency. */
void driver_shares(const Study *study, size_t point, bool of_efficiency,
                   double shares[DRIVER_COUNT]);

const char *driver_name(int driver);

/* Adds "width_drivers", the largest first. */
void scale_add_drivers(const Study *study, cJSON *result);
