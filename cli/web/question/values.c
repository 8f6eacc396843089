#include "cli/web/question/values.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/sort.h"
#include "cli/web/question/blame.h"

enum { MOST_COUNTS = 32 };

#define BAD_VALUE(err, ...) BAD_INPUT(err, NULL, NULL, __VA_ARGS__)

void counts_add(Arena *arena, GpuCounts *counts, int gpus) {
    for (size_t i = 0; i < counts->count; i++)
        if (counts->items[i] == gpus)
            return;
    *LIST_PUSH(arena, counts) = gpus;
    qsort(counts->items, counts->count, sizeof *counts->items, compare_integers);
}

const char *counts_text(Arena *arena, GpuCounts counts, const char *between) {
    Text text = {.arena = arena};
    for (size_t i = 0; i < counts.count; i++)
        text_printf(&text, "%s%d", i > 0 ? between : "", counts.items[i]);
    return text_chars(&text);
}

static bool parse_gpus(const char *text, int *out, Error *err) {
    if (!*text || text[strspn(text, "0123456789")])
        return BAD_VALUE(err, "\"%.60s\" is no count of GPUs; write whole numbers, such as 64",
                         text);
    if (text[0] == '0' && strlen(text) == 3)
        return BAD_VALUE(err, "a comma starts the next count; write 1024, not 1,024");
    double gpus = strtod(text, NULL);
    if (gpus < 1 || gpus > MAX_FLAG_GPUS)
        return BAD_VALUE(err, "%.60s is out of range; it must be from 1 to %d", text,
                         MAX_FLAG_GPUS);
    *out = (int)gpus;
    return true;
}

static bool parse_counts(Arena *arena, const char *text, GpuCounts *out, Error *err) {
    char *rest = arena_printf(arena, "%s", text);
    *out = (GpuCounts){0};
    for (const char *word, *start = rest; (word = strtok_r(rest, ",; ", &rest));) {
        const char *after = text + (word - start) + strlen(word);
        int gpus;
        if (!parse_gpus(word, &gpus, err))
            return false;
        bool falls = out->count > 0 && gpus <= out->items[out->count - 1];
        if (falls && strlen(word) < 3 && *after == ',' && strspn(after + 1, "0123456789") == 3)
            return BAD_VALUE(err, "a comma starts the next count; write %s%.3s, not %s%.4s", word,
                             after + 1, word, after);
        counts_add(arena, out, gpus);
    }
    return (out->count >= 1 && out->count <= MOST_COUNTS) ||
           BAD_VALUE(err, "list from 1 to %d counts of GPUs, such as 64, 128, 256", MOST_COUNTS);
}

GpuCounts values_counts(Arena *arena, const char *text) {
    GpuCounts counts;
    parse_counts(arena, text, &counts, &(Error){0});
    return counts;
}

static bool parse_point(Arena *arena, const FormField *field, char *pair, TypedPoint *out,
                        Error *err) {
    char *mark = strpbrk(pair, ":=");
    if (!mark)
        return BAD_VALUE(err, "\"%.60s\" is no measurement; write %s", text_trimmed(arena, pair),
                         field->hint);
    *mark = '\0';
    Quantity quantity = field->task == TASK_TRAINING ? QUANTITY_DURATION : QUANTITY_NUMBER;
    return parse_gpus(text_trimmed(arena, pair), &out->gpus, err) &&
           quantity_parse(quantity, text_trimmed(arena, mark + 1), NULL, "figure_s", &out->figure,
                          err) &&
           (out->figure > 0 || BAD_VALUE(err, "a measurement must be above 0"));
}

static bool parse_points(Arena *arena, const FormField *field, const char *text, TypedPoints *out,
                         Error *err) {
    char *rest = arena_printf(arena, "%s", text);
    *out = (TypedPoints){0};
    for (char *pair; (pair = strtok_r(rest, ",;", &rest));)
        if (*text_trimmed(arena, pair) &&
            !parse_point(arena, field, pair, LIST_PUSH(arena, out), err))
            return false;
    return out->count > 0 || BAD_VALUE(err, "write %s", field->hint);
}

TypedPoints values_points(Arena *arena, const FormField *field, const char *text) {
    TypedPoints points;
    parse_points(arena, field, text, &points, &(Error){0});
    return points;
}

static bool check_option(const Question *question, const FormField *field, const char **value,
                         Error *err) {
    const Upload *file = question_file(question, *value);
    int index = name_index(*value, field->options.items);
    if (index >= 0 || (file && file->role == field->takes)) {
        *value = index >= 0 ? field->options.items[index] : file->name;
        return true;
    }
    if (field->type >= TYPE_PRESET)
        return BAD_VALUE(err, "\"%.60s\" is not in the list; choose one that is%s", *value,
                         field->takes == NO_ROLE ? "" : ", or drop that file on the form");
    return BAD_VALUE(err, "\"%.60s\" is unknown; choose %s", *value,
                     names_text(question->arena, field->options.items));
}

/* Not every reader of a count takes 8k for 8000, so it is written out. */
static bool check_quantity(Arena *arena, const FormField *field, const char **value, Error *err) {
    static const Quantity quantities[] = {
        [TYPE_NUMBER] = QUANTITY_NUMBER,     [TYPE_COUNT] = QUANTITY_COUNT,
        [TYPE_BYTES] = QUANTITY_BYTES,       [TYPE_RATE] = QUANTITY_RATE,
        [TYPE_DURATION] = QUANTITY_DURATION, [TYPE_POWER] = QUANTITY_POWER,
    };
    const Field *declared = field->declared;
    union {
        int whole;
        double real;
    } unused;
    double number;
    *value += **value == '$' && strchr(field->label, '$');
    if (!quantity_parse(quantities[field->type], *value, NULL, NULL, &number, err))
        return false;
    if (field->flag && number <= 0)
        return BAD_VALUE(err, "it must be above 0");
    if (field->type == TYPE_COUNT && number != floor(number))
        return BAD_VALUE(err, "%.60s is not a whole number; write one", *value);
    if (field->type == TYPE_COUNT && number < 1e9 && !(declared && declared->kind == FIELD_COUNT))
        *value = arena_printf(arena, "%.0f", number);
    Source source = {.json = json_adopt(arena, cJSON_CreateString(*value))};
    return !declared || !field_is_numeric(declared) ||
           field_parse(arena, declared, source, &unused, err);
}

static bool check_value(const Question *question, const FormField *field, const char **value,
                        Error *err) {
    Arena *arena = question->arena;
    if (field->type >= TYPE_SWITCH)
        return check_option(question, field, value, err);
    if (field->type == TYPE_POINTS)
        return parse_points(arena, field, *value, &(TypedPoints){0}, err);
    if (field->type == TYPE_GPU_COUNTS)
        return parse_counts(arena, *value, &(GpuCounts){0}, err);
    if (field->replaces && question_chosen(question, field->replaces))
        return BAD_VALUE(err, "it cannot be given with %s; clear one of them",
                         form_field(question->form, field->replaces)->label);
    return check_quantity(arena, field, value, err) &&
           (field != question_counts_field(question) || parse_gpus(*value, &(int){0}, err));
}

/* In this trade "8k" mostly stands for 8192, and a batch of "4M" for so many tokens. */
static void doubt_count(const Question *question, const FormField *field, const char *typed) {
    enum { MOST_USUAL_SEQUENCES = 250000 };
    double number;
    if (field->type != TYPE_COUNT || question->seeks_layout || strchr(field->label, '$') ||
        strcmp(field->id, "tokens") == 0 ||
        !quantity_parse(QUANTITY_COUNT, typed, NULL, NULL, &number, &(Error){0}))
        return;
    if (strcmp(field->id, "global_batch") == 0 && number > MOST_USUAL_SEQUENCES)
        caution(question, field,
                "it counts sequences; divide a batch of tokens by the sequence length");
    else if (strpbrk(typed, "kK") && exp2(round(log2(number / 1000))) == number / 1000)
        json_add_text(caution(question, field, "%s is read as %.0f", typed, number), "remedy",
                      "%.0f", number / 1000 * 1024);
}

static bool is_lost(const Question *question, const char *value) {
    for (size_t i = 0; i < question->lost_files.count; i++)
        if (strcmp(question->lost_files.items[i], value) == 0)
            return true;
    return false;
}

static bool needs_value(const Question *question, const FormField *field) {
    return field->detail && field->declared && field->declared->required &&
           field_is_in_section(field, "Model") && question_chosen(question, "model") &&
           !question_model(question);
}

void values_check(Question *question) {
    for (size_t i = 0; i < question->lost_files.count; i++)
        complain_of_file(question, question->lost_files.items[i],
                         "the server no longer has this file; drop it again, or remove it");
    FOR_EACH_FIELD (field, question->form) {
        const char **value = question_slot(question, field);
        Error err;
        if (!question_has(question, field))
            continue;
        if (!*value && needs_value(question, field))
            complain(question, field, "a model that starts from nothing needs this");
        const char *typed = *value;
        if (!typed)
            continue;
        if (check_value(question, field, value, &err)) {
            doubt_count(question, field, typed);
            continue;
        }
        if (!is_lost(question, *value))
            complain(question, field, "%s", error_reason(&err));
        *value = NULL;
    }
}
