/* "Shell Arithmetic" in bash's manual: C's operators on 64-bit integers, which wrap around. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "workloads/import/shell/machine.h"

typedef struct {
    Shell *shell;
    const char *at;
    const char *unknown; /* a mark, once any operand is not known */
    bool is_idle;        /* on the side of && or ?: that is not taken */
} Sum;

/* Longer signs come before those that start them. */
static const struct {
    const char *sign;
    int strength;
} operators[] = {{"||", 1}, {"&&", 2},  {"|", 3},  {"^", 4},  {"&", 5}, {"==", 6}, {"!=", 6},
                 {"<<", 8}, {">>", 8},  {"<=", 7}, {">=", 7}, {"<", 7}, {">", 7},  {"+", 9},
                 {"-", 9},  {"**", 11}, {"*", 10}, {"/", 10}, {"%", 10}};

static int64_t take_sequence(Sum *sum);
static int64_t take_choice(Sum *sum);

static bool take(Sum *sum, const char *sign) {
    sum->at += strspn(sum->at, " \t\n");
    bool found = text_starts_with(sum->at, sign);
    sum->at += found ? strlen(sign) : 0;
    return found;
}

static int64_t doubt(Sum *sum, const char *marked) {
    if (!sum->unknown && !sum->is_idle)
        sum->unknown = mark_like(sum->shell, marked);
    return 1;
}

static int64_t give_up(Sum *sum) {
    Shell *shell = sum->shell;
    sum->at = "";
    sum->is_idle = false;
    return doubt(
        sum, mark_new(shell, SHELL_UNKNOWN, "$((...))",
                      arena_printf(shell->arena, "the arithmetic on line %d gives no whole number",
                                   shell->line)));
}

static int64_t power(uint64_t base, uint64_t exponent) {
    uint64_t result = 1;
    for (; exponent > 0; exponent /= 2, base *= base)
        result *= exponent % 2 ? base : 1;
    return (int64_t)result;
}

static int64_t apply(Sum *sum, const char *sign, int64_t a, int64_t b) {
    bool twice = sign[1] == sign[0], or_equal = sign[1] == '=';
    switch (*sign) {
    case '+':
        return (int64_t)((uint64_t)a + (uint64_t)b);
    case '-':
        return (int64_t)((uint64_t)a - (uint64_t)b);
    case '*':
        if (twice)
            return b < 0 ? give_up(sum) : power((uint64_t)a, (uint64_t)b);
        return (int64_t)((uint64_t)a * (uint64_t)b);
    case '/':
    case '%':
        if (b == 0 || (b == -1 && a == INT64_MIN))
            return sum->is_idle ? 0 : give_up(sum);
        return *sign == '/' ? a / b : a % b;
    case '<':
        return twice ? (int64_t)((uint64_t)a << (b & 63)) : a < b || (or_equal && a == b);
    case '>':
        return twice ? a >> (b & 63) : a > b || (or_equal && a == b);
    case '|':
        return twice ? a || b : a | b;
    case '&':
        return twice ? a && b : a & b;
    case '^':
        return a ^ b;
    default:
        return (a == b) == (*sign == '=');
    }
}

/* A variable's text is an expression in its turn. */
static int64_t number_named(Sum *sum, const char *reference) {
    Shell *shell = sum->shell;
    if (sum->is_idle)
        return 0;
    const char *text = join_fields(shell, parameter_of(shell, reference).items, "");
    text = shell_arithmetic(shell, shell->is_deciding ? without_unset(shell, text) : text);
    return has_mark(text) ? doubt(sum, text) : strtoll(text, NULL, 10);
}

static int64_t store(Sum *sum, const char *reference, int64_t number) {
    Arena *arena = sum->shell->arena;
    const char *text = sum->unknown ? sum->unknown : arena_printf(arena, "%lld", (long long)number);
    const char *assignment = arena_printf(arena, "%s=%s", reference, text);
    if (!sum->is_idle && assignment_length(assignment) > 0)
        variable_assign(sum->shell, assignment, true);
    return number;
}

/* NAME or NAME[INDEX]; "" when there is none. */
static const char *take_name(Sum *sum) {
    take(sum, "");
    const char *start = sum->at;
    sum->at += identifier_length(start);
    if (sum->at > start && *sum->at == '[')
        sum->at = strchrnul(sum->at, ']');
    sum->at += sum->at > start && *sum->at == ']';
    return arena_text(sum->shell->arena, start, (size_t)(sum->at - start));
}

static int64_t take_variable(Sum *sum, const char *name) {
    static const char *const updates[] = {"+=", "-=", "*=", "/=", "%=", "|=", "&=", "^="};
    for (size_t i = 0; i < COUNT_OF(updates); i++) {
        if (!take(sum, updates[i]))
            continue;
        int64_t change = take_choice(sum);
        return store(sum, name, apply(sum, updates[i], number_named(sum, name), change));
    }
    if (!text_starts_with(sum->at, "==") && take(sum, "="))
        return store(sum, name, take_choice(sum));
    int64_t number = number_named(sum, name);
    if (take(sum, "++") || take(sum, "--"))
        store(sum, name, apply(sum, sum->at[-1] == '+' ? "+" : "-", number, 1));
    return number;
}

static int64_t take_number(Sum *sum) {
    char *end;
    uint64_t number = strtoull(sum->at, &end, 0);
    if (*end == '#' && number >= 2 && number <= 36)
        number = strtoull(end + 1, &end, (int)number);
    sum->at = end;
    return (int64_t)number;
}

static int64_t take_operand(Sum *sum);

static int64_t take_plain_operand(Sum *sum) {
    take(sum, "");
    const char *start = sum->at;
    if (*start && strchr("+-", *start) && start[1] == *start && identifier_length(start + 2)) {
        sum->at += 2;
        const char *name = take_name(sum);
        return store(sum, name, apply(sum, start, number_named(sum, name), 1));
    }
    if (take(sum, "-") || take(sum, "+"))
        return apply(sum, start, 0, take_operand(sum));
    if (take(sum, "!"))
        return !take_operand(sum);
    if (take(sum, "~"))
        return ~take_operand(sum);
    if (take(sum, "(")) {
        int64_t inner = take_sequence(sum);
        return take(sum, ")") ? inner : give_up(sum);
    }
    if (*start == (char)MARK_BYTE) {
        sum->at += strnlen(start, MARK_BYTES);
        return doubt(sum, start);
    }
    if (isdigit((unsigned char)*start))
        return take_number(sum);
    const char *name = take_name(sum);
    return *name ? take_variable(sum, name) : give_up(sum);
}

static int64_t take_operand(Sum *sum) {
    int64_t number = shell_descend(sum->shell) && shell_spend(sum->shell, 64)
                         ? take_plain_operand(sum)
                         : give_up(sum);
    sum->shell->depth--;
    return number;
}

static int64_t take_operations(Sum *sum, int weakest) {
    int64_t left = shell_descend(sum->shell) ? take_operand(sum) : give_up(sum);
    for (;;) {
        take(sum, "");
        size_t i = 0;
        while (i < COUNT_OF(operators) && !text_starts_with(sum->at, operators[i].sign))
            i++;
        if (i == COUNT_OF(operators) || operators[i].strength < weakest)
            break;
        const char *sign = operators[i].sign;
        bool was_idle = sum->is_idle, from_right = strcmp(sign, "**") == 0;
        take(sum, sign);
        sum->is_idle |= !sum->unknown && strcmp(sign, left ? "||" : "&&") == 0;
        int64_t right = take_operations(sum, operators[i].strength + !from_right);
        sum->is_idle = was_idle;
        left = apply(sum, sign, left, right);
    }
    sum->shell->depth--;
    return left;
}

static int64_t take_side(Sum *sum, bool is_taken) {
    bool was_idle = sum->is_idle;
    sum->is_idle |= !is_taken && !sum->unknown;
    int64_t number = shell_descend(sum->shell) ? take_choice(sum) : give_up(sum);
    sum->shell->depth--;
    sum->is_idle = was_idle;
    return number;
}

static int64_t take_choice(Sum *sum) {
    int64_t condition = take_operations(sum, 0);
    if (!take(sum, "?"))
        return condition;
    int64_t first = take_side(sum, condition != 0);
    if (!take(sum, ":"))
        return give_up(sum);
    int64_t second = take_side(sum, condition == 0);
    return condition ? first : second;
}

static int64_t take_sequence(Sum *sum) {
    int64_t number = take_choice(sum);
    while (take(sum, ","))
        number = take_choice(sum);
    return number;
}

const char *shell_arithmetic(Shell *shell, const char *expression) {
    Sum sum = {.shell = shell, .at = expression};
    take(&sum, "");
    int64_t number = *sum.at ? take_sequence(&sum) : 0;
    if (has_mark(sum.at))
        doubt(&sum, sum.at);
    if (*sum.at)
        give_up(&sum);
    return sum.unknown ? sum.unknown : arena_printf(shell->arena, "%lld", (long long)number);
}
