/* Reading a program's flags. A flag is taken out of the draft's
 * settings as it is read, so that what is left can be listed as ignored. */
#pragma once

#include "workloads/import/draft.h"

/* NULL when the flag is absent. */
const char *argument_text(Draft *draft, const char *flag);
/* The printed table gives switches as True or False. */
bool argument_switch(Draft *draft, const char *flag, bool fallback);
/* Gives a flag of an earlier release its later name, unless that is given too. */
void argument_rename(Draft *draft, const char *old_flag, const char *flag);
void argument_refuse(Draft *draft, const char *flag, const char *value, const char *wanted);
/* `choices` are the program's own, between spaces; NULL for a flag that keeps gaining more. */
bool argument_is(Draft *draft, const char *flag, const char *wanted, const char *choices,
                 bool fallback);
double argument_number(Draft *draft, const char *flag, double fallback);
/* For a flag that bears on no step: one that is no number is left unread. */
double argument_number_if_any(Draft *draft, const char *flag, double fallback);
/* Returns the number, or -1 when the flag is absent. */
double argument_carry(Draft *draft, const char *flag, const char *path);
double argument_carry_needed(Draft *draft, const char *flag, const char *path);
