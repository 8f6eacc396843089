/* For tools whose settings are a tree, as in TOML and YAML. A setting is taken out of the draft as
 * it is read, so that what is left can be listed as ignored. Paths are dotted. */
#pragma once

#include "workloads/import/draft.h"

/* NULL when it is absent or null. It lives as long as the draft's arena. */
const cJSON *setting_take(Draft *draft, const char *path);
/* Gives a setting of an earlier release its later path, unless that is given too. */
void setting_rename(Draft *draft, const char *old_path, const char *path);
/* The same for a setting that wins over the other. */
void setting_replace(Draft *draft, const char *old_path, const char *path);

/* Each refuses a value of another type; quotes do not matter. */
double setting_number(Draft *draft, const char *path, double fallback);
/* A whole number from `min` up. */
double setting_count(Draft *draft, const char *path, double min, double fallback);
bool setting_switch(Draft *draft, const char *path, bool fallback);
const char *setting_text(Draft *draft, const char *path, const char *fallback);
/* The index among the names, which end in NULL. */
int setting_choice(Draft *draft, const char *path, const char *const *names, int fallback);

/* Takes a value that the file leaves to be filled in elsewhere, as "???" and "${oc.env:X}" do, and
 * asks for the workload's `key` in its place. False, and nothing taken, for any other. */
bool setting_is_open(Draft *draft, const char *path, const char *key);
/* Copies a count from 1 up to the workload's `key`, and returns it; 0 when it is absent or open. */
double setting_carry(Draft *draft, const char *path, const char *key);
/* The same, and asks for the key when the count is absent. */
double setting_carry_needed(Draft *draft, const char *path, const char *key);

/* A setting that changes the step in a way that a workload cannot say. */
typedef struct {
    const char *path;
    const char *usual; /* a value that changes nothing; NULL for false, 0 and anything empty */
    const char *words; /* how the real step differs, or what to set */
} Caveat;

/* Each that is in force gets a warning of its own. */
void settings_warn(Draft *draft, const Caveat *caveats, size_t count);
/* Whether a value is other than `usual`, as in a Caveat. */
bool setting_in_force(const cJSON *value, const char *usual);

/* Lists what is left as ignored, and hands over the workload. A setting that is in force, and not
 * among the `harmless` globs, is named in a warning instead. */
bool settings_finish(Draft *draft, const char *harmless, const cJSON **workload);
