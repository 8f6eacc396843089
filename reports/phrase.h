/* The values of a result, in words for people. */
#pragma once

#include "base/json/json.h"
#include "base/text.h"

/* A number in one of these styles, or a dash for NAN:
 *   time, bytes, rate, flops, count, energy   with its unit: 1.25 s, 74.2 GB, 175B
 *   power, usd                                likewise: 1.2 MW, $13.4k
 *   binary                                    bytes, as sizes of messages are told: 64 MiB
 *   short                                     three digits, and whole from 100
 *   .2f, .3g, +.1f                            as printf has them
 *   .1p, +.0p                                 a share, as a percentage */
const char *number_text(Arena *arena, double value, const char *style);
/* To so many digits. */
const char *usd_text(Arena *arena, double usd, int digits);

/* printf, in whose format braces stand for values of `json`:
 *   {model}, {layout.tp}   text, or a whole number; nothing where there is none
 *   {step_time_s:time}     a number in a style
 *   {gpus|GPU}             a count of things: 1 GPU, 8 GPUs */
const char *phrase(Arena *arena, const cJSON *json, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* `lead` and the text, or nothing when the text is empty. */
const char *prefixed(Arena *arena, const char *lead, const char *text);
/* Adds the item, after the separator unless it is the first. */
void text_add_item(Text *text, const char *separator, const char *item);
/* The texts or whole numbers of a list. */
const char *joined(Arena *arena, const cJSON *list, const char *separator);

/* A key as words: "pipeline bubble". */
const char *spaced(Arena *arena, const char *key);
/* A result's "set" as the flags of a shell line. */
const char *set_flags_text(Arena *arena, const cJSON *set);
/* Whether a key, such as "ttft_s" or "ttft_s.mean", holds seconds. */
bool holds_seconds(const char *key);

bool is_true(const cJSON *json, const char *path);
/* Of the list or the object at a path; NULL when it is empty or absent. */
const cJSON *first_of(const cJSON *json, const char *path);
const cJSON *last_of(const cJSON *json, const char *path);

#define FOR_EACH(item, json, path)                                                                 \
    for (const cJSON *(item) = first_of(json, path); (item); (item) = (item)->next)
