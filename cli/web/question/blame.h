/* From an error to the fields at which it is marked: those that the user changed. */
#pragma once

#include "cli/web/question/question.h"

/* An error that is in the form's words already, and whose field is known. */
#define FORM_FAULT "the form"
#define FAULT_AT(err, status, field, ...)                                                          \
    (error_write(err, status, FORM_FAULT, (field)->id, __VA_ARGS__), false)

/* Each adds an entry to the question's findings, and returns it. `field` may be NULL. An error
 * stands in the place of an answer, and a caution beside one. */
cJSON *complain(const Question *question, const FormField *field, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
cJSON *caution(const Question *question, const FormField *field, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
cJSON *complain_of_file(const Question *question, const char *name, const char *message);
bool has_complaints(const Question *question);
bool is_listed(const cJSON *entries, const FormField *field);

/* Must be cheap, and leave no complaint. */
typedef bool (*Check)(const Question *question, const void *context, Error *err);

/* Whether the check passes. If not, it is tried without each of the user's values in turn, and
 * those that make the difference are marked and taken out, until it passes. `otherwise` is marked
 * when none does. */
bool blame_check(Question *question, Check check, const void *context, const FormField *otherwise);

/* For the error of a simulation, which is too costly to try again. Always false. */
bool blame_error(const Question *question, const Error *err);

/* When a result of `size` has no servers in any row, marks the typed values that its reasons speak
 * of, with `complain` or `caution`. False when there is none. */
typedef cJSON *Marker(const Question *question, const FormField *field, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool blame_unsized(const Question *question, const cJSON *result, Marker *marker);
