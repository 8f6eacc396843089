/* Variables and arrays, and the copies of them all that branches and subshells need. */
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "workloads/import/shell/machine.h"

enum { MAX_INDEX = 1 << 16, MAX_NAME_CHAIN = 8 };

static Variable *variable_named(const Shell *shell, const char *name) {
    return map_get(&shell->variables_by_name, random_mix_text(0, name));
}

static const Value *value_at(const ShellState *state, size_t slot) {
    return slot < state->values.count ? state->values.items[slot] : NULL;
}

const Value *variable_in(const ShellState *state, const char *name) {
    const Variable *variable = variable_named(state->shell, name);
    return variable ? value_at(state, variable->slot) : NULL;
}

/* Follows declare -n. */
static const char *resolved(const Shell *shell, const char *name) {
    const Value *value;
    for (int i = 0;
         i < MAX_NAME_CHAIN && (value = variable_in(&shell->state, name)) && value->target; i++)
        name = value->target;
    return name;
}

const Value *variable_value(Shell *shell, const char *name) {
    name = resolved(shell, name);
    Variable *variable = variable_named(shell, name);
    if (variable)
        variable->is_used = true;
    return variable_in(&shell->state, name);
}

const char *variable_text(Shell *shell, const char *name) {
    const Value *value = variable_value(shell, name);
    return value && value->items.count > 0 ? value->items.items[0] : NULL;
}

static void set_slot(Shell *shell, size_t slot, const Value *value) {
    while (shell->state.values.count <= slot)
        *LIST_PUSH(shell->arena, &shell->state.values) = NULL;
    shell->state.values.items[slot] = value;
}

void variable_replace(Shell *shell, const char *name, const Value *value) {
    Variable *variable = variable_named(shell, name);
    if (!variable) {
        variable = ARENA_NEW(shell->arena, Variable);
        *variable = (Variable){.name = name, .slot = shell->variables.count};
        *LIST_PUSH(shell->arena, &shell->variables) = variable;
        map_put(&shell->variables_by_name, shell->arena, random_mix_text(0, name), variable);
    }
    variable->is_used = false;
    set_slot(shell, variable->slot, value);
}

void variable_put(Shell *shell, const char *name, const Value *value) {
    variable_replace(shell, resolved(shell, name), value);
}

static TextList list_copy(Shell *shell, TextList list) {
    if (list.count == 0)
        return (TextList){0};
    shell_spend(shell, 3 * (double)(list.count * sizeof *list.items));
    return (TextList){arena_copy(shell->arena, list.items, list.count, sizeof *list.items),
                      list.count, list.count};
}

Value *variable_copy(Shell *shell, const char *name) {
    const Value *old = variable_in(&shell->state, resolved(shell, name));
    Value *value = ARENA_NEW(shell->arena, Value);
    shell_spend(shell, sizeof *value);
    if (old)
        *value = *old;
    value->items = list_copy(shell, value->items);
    value->keys = list_copy(shell, value->keys);
    value->is_exported |= shell->exports_all;
    return value;
}

long item_index(Shell *shell, const Value *value, const char *key) {
    if (!value->is_associative)
        key = shell_arithmetic(shell, key);
    if (has_mark(key))
        return -1;
    if (!value->is_associative) {
        long index = strtol(key, NULL, 10);
        index += index < 0 ? (long)value->items.count : 0;
        return index >= 0 && index < MAX_INDEX ? index : -1;
    }
    size_t index = 0;
    while (index < value->keys.count && strcmp(value->keys.items[index], key) != 0)
        index++;
    shell_spend(shell, (double)index);
    return (long)index;
}

static void put_item(Shell *shell, Value *value, const char *key, const char *text, bool appends) {
    long index = key ? item_index(shell, value, key) : 0;
    if (index < 0) { /* any of the items may be the one */
        for (size_t i = 0; i < value->items.count; i++)
            value->items.items[i] = mark_like(shell, key);
        index = (long)value->items.count;
        text = mark_like(shell, key);
    }
    while (value->items.count <= (size_t)index && shell_spend(shell, 2 * sizeof text)) {
        *LIST_PUSH(shell->arena, &value->items) = NULL;
        if (value->is_associative)
            *LIST_PUSH(shell->arena, &value->keys) = key ? key : "0";
    }
    if (value->items.count <= (size_t)index)
        return;
    const char *old = value->items.items[index];
    if (appends && old && shell_spend(shell, (double)strlen(old)))
        text = arena_printf(shell->arena, value->is_integer ? "%s+(%s)" : "%s%s", old, text);
    if (value->recase) {
        char *recased = arena_printf(shell->arena, "%s", text);
        for (char *c = recased; *c; c++)
            *c = (char)value->recase((unsigned char)*c);
        text = recased;
    }
    value->items.items[index] = text = value->is_integer ? shell_arithmetic(shell, text) : text;
    shell->changes += !old || strcmp(old, text) != 0;
}

void variable_set(Shell *shell, const char *name, const char *text) {
    Value *value = variable_copy(shell, name);
    put_item(shell, value, NULL, text, false);
    variable_put(shell, name, value);
}

void variable_set_list(Shell *shell, const char *name, TextList items) {
    Value *value = ARENA_NEW(shell->arena, Value);
    *value = (Value){.items = items, .is_array = true};
    shell->changes++;
    variable_put(shell, name, value);
}

static const char *expanded_between(Shell *shell, const char *start, const char *end) {
    return expand_text(shell, arena_text(shell->arena, start, (size_t)(end - start)), EXPAND_TEXT);
}

/* `words` is what follows the opening bracket. */
static void fill_array(Shell *shell, Value *value, const char *words) {
    Parser parser = parser_at(shell->arena, words, shell->line);
    shell->changes++;
    for (const char *word; parser_skip(&parser, true), (word = parser_word(&parser));) {
        const char *close = *word == '[' ? strstr(word, "]=") : NULL;
        if (close)
            put_item(shell, value, expanded_between(shell, word + 1, close),
                     expand_text(shell, close + 2, EXPAND_TEXT), false);
        else if (!value->is_associative)
            expand_fields(shell, word, &value->items);
    }
}

void variable_assign(Shell *shell, const char *word, bool is_expanded) {
    const char *after_name = word + identifier_length(word),
               *right = word + assignment_length(word);
    const char *name = arena_text(shell->arena, word, (size_t)(after_name - word));
    bool appends = right[-2] == '+', is_list = !is_expanded && *right == '(';
    const char *key =
        *after_name == '[' ? expanded_between(shell, after_name + 1, right - 2 - appends) : NULL;
    const char *text = is_expanded || is_list ? right : expand_text(shell, right, EXPAND_TEXT);
    Value *value = variable_copy(shell, name);
    value->is_array |= is_list || key;
    if (is_list && !appends)
        value->items = value->keys = (TextList){0};
    if (is_list)
        fill_array(shell, value, right + 1);
    else
        put_item(shell, value, key, text, appends);
    variable_put(shell, name, value);
}

void export_variable(Shell *shell, const char *name) {
    if (!variable_in(&shell->state, name))
        variable_set(shell, name, mark_of_unset(shell, name));
    Value *value = variable_copy(shell, name);
    value->is_exported = true;
    variable_put(shell, name, value);
}

void variable_set_exported(Shell *shell, const char *name, const char *text) {
    variable_set(shell, name, text);
    export_variable(shell, name);
}

void variable_pass_on(Shell *shell, const char *word) {
    if (assignment_length(word) == 0)
        return;
    variable_assign(shell, word, true);
    export_variable(shell, arena_text(shell->arena, word, identifier_length(word)));
}

void save_variable(Shell *shell, SavedList *saved, const char *name) {
    *LIST_PUSH(shell->arena, saved) = (Saved){name, variable_in(&shell->state, name)};
}

void restore_variables(Shell *shell, SavedList saved) {
    for (size_t i = saved.count; i-- > 0;)
        variable_replace(shell, saved.items[i].name, saved.items[i].value);
}

ShellState state_copy(Shell *shell) {
    ShellState copy = shell->state;
    size_t count = copy.values.capacity = copy.values.count;
    shell_spend(shell, (double)(count * sizeof *copy.values.items));
    copy.values.items = arena_copy(shell->arena, copy.values.items, count, sizeof(const Value *));
    return copy;
}

TextList without_gaps(Shell *shell, const Value *value) {
    TextList items = {0};
    for (size_t i = 0; i < value->items.count; i++)
        if (value->items.items[i])
            *LIST_PUSH(shell->arena, &items) = value->items.items[i];
    shell_spend(shell, 4 * (double)(value->items.count * sizeof *items.items));
    return items;
}

static void merge_by_key(Shell *shell, Value *merged, const Value *a, const Value *b) {
    for (size_t i = 0; i < a->keys.count && !shell->has_failed; i++) {
        size_t index =
            b->is_associative ? (size_t)item_index(shell, b, a->keys.items[i]) : SIZE_MAX;
        const char *ours = a->items.items[i];
        const char *theirs = index < b->keys.count ? b->items.items[index] : NULL;
        put_item(shell, merged, a->keys.items[i],
                 merge_texts(shell, ours ? ours : "", theirs ? theirs : ""), false);
    }
}

static const Value *merge_values(Shell *shell, const Value *a, const Value *b) {
    Value *merged = ARENA_NEW(shell->arena, Value);
    *merged = (Value){.is_array = a->is_array || b->is_array,
                      .is_associative = a->is_associative || b->is_associative,
                      .is_exported = a->is_exported || b->is_exported};
    TextList ours = without_gaps(shell, a), theirs = without_gaps(shell, b);
    if (merged->is_associative) {
        merge_by_key(shell, merged, a, b);
        merge_by_key(shell, merged, b, a);
    } else if (merged->is_array) {
        merged->items = merge_lists(shell, ours, theirs);
    } else {
        *LIST_PUSH(shell->arena, &merged->items) =
            merge_texts(shell, join_fields(shell, ours, ""), join_fields(shell, theirs, ""));
    }
    return merged;
}

static bool is_file(const Shell *shell, size_t slot) {
    return *shell->variables.items[slot]->name == '/';
}

/* A file that only one branch writes, as when it is not there yet, is taken as written. */
void state_merge(Shell *shell, ShellState other) {
    static const Value none;
    shell_spend(shell, (double)shell->variables.count);
    for (size_t slot = 0; slot < shell->variables.count && !shell->has_failed; slot++) {
        const Value *ours = value_at(&shell->state, slot), *theirs = value_at(&other, slot);
        if (is_file(shell, slot) && !(ours && theirs))
            set_slot(shell, slot, ours ? ours : theirs);
        else if (ours != theirs)
            set_slot(shell, slot,
                     merge_values(shell, ours ? ours : &none, theirs ? theirs : &none));
    }
}

void state_restore(Shell *shell, ShellState before) {
    for (size_t slot = 0; slot < shell->variables.count; slot++)
        if (!is_file(shell, slot))
            set_slot(shell, slot, value_at(&before, slot));
}

void keep_only_exported(Shell *shell) {
    for (size_t slot = 0; slot < shell->variables.count; slot++) {
        const Value *value = value_at(&shell->state, slot);
        if (value && !value->is_exported && !is_file(shell, slot))
            set_slot(shell, slot, NULL);
    }
}

void forget_variables(Shell *shell) {
    for (size_t slot = 0; slot < shell->variables.count; slot++)
        if (!is_file(shell, slot) && strcmp(shell->variables.items[slot]->name, "PWD") != 0)
            set_slot(shell, slot, NULL);
}
