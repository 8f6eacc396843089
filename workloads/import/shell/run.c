/* Follows the commands. Where a condition is not known, it follows both branches and merges them.
 */
#include <string.h>

#include "base/random.h"
#include "workloads/import/shell/machine.h"

enum { WORK_PER_COMMAND = 256, WORK_PER_PARSED_BYTE = 24 };

/* One side of a condition: the branches of a node from one on, or else just a status. */
typedef struct {
    const Node *node;
    size_t first_part; /* above 0 for the rest of a NODE_IF */
    int status;
} Side;

typedef struct {
    ShellState state;
    Flow flow;
    int status;
    Text output;
} Outcome;

static int run_branches(Shell *shell, const Node *node, size_t first);

static int run_side(Shell *shell, Side side) {
    if (!side.node)
        return side.status;
    return side.first_part > 0 ? run_branches(shell, side.node, side.first_part)
                               : run_node(shell, side.node);
}

static Outcome try_side(Shell *shell, Side side) {
    ShellState before = shell->state;
    Text *output = shell->output;
    Outcome outcome = {.output.arena = shell->arena};
    shell->state = state_copy(shell);
    shell->output = output ? &outcome.output : NULL;
    shell->doubts++;
    outcome.status = shell_descend(shell) ? run_side(shell, side) : EXIT_UNKNOWN;
    shell->depth--;
    shell->doubts--;
    outcome.state = shell->state;
    outcome.flow = shell->flow;
    shell->state = before;
    shell->output = output;
    shell->flow = FLOW_ON;
    return outcome;
}

/* A branch that exits is no part of what follows. One that leaves a loop or a function waits. */
static int run_both(Shell *shell, Side yes, Side no, int line) {
    Outcome first = try_side(shell, yes), second = try_side(shell, no);
    const Outcome *near = first.flow <= second.flow ? &first : &second;
    const Outcome *far = near == &first ? &second : &first;
    shell->line = line;
    shell->state = near->state;
    shell->flow = near->flow;
    bool is_dropped = far->flow == FLOW_EXIT && near->flow != FLOW_EXIT;
    shell_print(shell, merge_texts(shell, text_chars(&near->output),
                                   text_chars(is_dropped ? &near->output : &far->output)));
    if (far->flow == near->flow)
        state_merge(shell, far->state);
    else if (!is_dropped)
        *LIST_PUSH(shell->arena, &shell->departures) = (Departure){far->flow, far->state};
    return is_dropped || near->status == far->status ? near->status : EXIT_UNKNOWN;
}

bool flow_arrive(Shell *shell, Flow flow, size_t first_departure) {
    bool any = shell->flow == flow;
    if (any)
        shell->flow = FLOW_ON;
    size_t kept = first_departure;
    for (size_t i = first_departure; i < shell->departures.count; i++) {
        Departure departure = shell->departures.items[i];
        any |= departure.flow == flow;
        if (departure.flow != flow) {
            shell->departures.items[kept++] = departure;
        } else if (shell->flow == FLOW_EXIT) {
            shell->state = departure.state;
            shell->flow = FLOW_ON;
        } else {
            state_merge(shell, departure.state);
            shell->status = EXIT_UNKNOWN;
        }
    }
    shell->departures.count = kept;
    return any;
}

static int run_guarded(Shell *shell, Side side, size_t leanings_before) {
    bool is_guard = shell->leanings != leanings_before;
    shell->guards += is_guard;
    int status = run_side(shell, side);
    shell->guards -= is_guard;
    return status;
}

static int run_branches(Shell *shell, const Node *node, size_t first) {
    size_t leanings = shell->leanings, i = first;
    for (; i + 1 < node->parts.count; i += 2) {
        int status = run_node(shell, node->parts.items[i]);
        Side body = {.node = node->parts.items[i + 1]};
        if (!is_running(shell))
            return status;
        if (status == EXIT_UNKNOWN)
            return run_both(shell, body, (Side){node, i + 2, 0}, node->parts.items[i]->line);
        if (status == EXIT_TRUE)
            return run_guarded(shell, body, leanings);
    }
    return run_guarded(shell, (Side){.node = i < node->parts.count ? node->parts.items[i] : NULL},
                       leanings);
}

static int run_chain(Shell *shell, const Node *node) {
    size_t leanings = shell->leanings;
    int status = run_node(shell, node->parts.items[0]);
    bool on_success = node->kind == NODE_AND;
    Side next = {.node = node->parts.items[1]}, done = {.status = on_success};
    if (!is_running(shell))
        return status;
    if (status == EXIT_UNKNOWN)
        return run_both(shell, next, done, node->line);
    return (status == EXIT_TRUE) == on_success ? run_guarded(shell, next, leanings) : status;
}

/* Returns whether the loop goes on. It does not once a branch may have left it. */
static bool run_round(Shell *shell, const Node *body, const Node *step, bool is_certain, int line) {
    size_t departures = shell->departures.count;
    if (is_certain)
        run_node(shell, body);
    else
        run_both(shell, (Side){.node = body}, (Side){0}, line);
    bool leaves_more =
        (shell->flow == FLOW_BREAK || shell->flow == FLOW_CONTINUE) && --shell->loops_to_leave > 0;
    if (leaves_more)
        return false;
    shell->line = line;
    flow_arrive(shell, FLOW_CONTINUE, departures);
    if (step && is_running(shell) && is_certain)
        run_node(shell, step);
    else if (step && is_running(shell))
        run_both(shell, (Side){.node = step}, (Side){0}, line);
    return !flow_arrive(shell, FLOW_BREAK, departures) && is_running(shell);
}

/* Two rounds that may not happen make unknown what depends on their number. A round that changes no
 * variable, as when a job is retried for ever, is the last. */
static int run_while(Shell *shell, const Node *node) {
    const Node *step = node->parts.count > 2 ? node->parts.items[2] : NULL;
    for (int doubted = 0; doubted < 2;) {
        size_t changes = shell->changes;
        const char *input = shell->input;
        int status = run_node(shell, node->parts.items[0]);
        doubted += status == EXIT_UNKNOWN;
        if (status > EXIT_TRUE || !is_running(shell) ||
            !run_round(shell, node->parts.items[1], step, doubted == 0, node->line) ||
            (changes == shell->changes && input == shell->input))
            break;
    }
    return EXIT_TRUE;
}

static int run_for(Shell *shell, const Node *node) {
    TextList items = {0};
    for (size_t i = 1; i < node->words.count; i++)
        expand_fields(shell, node->words.items[i], &items);
    for (size_t i = 0; i < items.count; i++) {
        variable_set(shell, node->words.items[0], items.items[i]);
        bool is_one_word = *items.items[i] != (char)MARK_BYTE && !strchr(items.items[i], '*');
        if (!run_round(shell, node->parts.items[0], NULL, is_one_word, node->line))
            break;
    }
    return EXIT_TRUE;
}

Subshell subshell_enter(Shell *shell) {
    Subshell outer = {state_copy(shell),  shell->departures.count, shell->locals,
                      shell->is_deciding, shell->exports_all,      shell->ignores_case,
                      shell->missed_file};
    shell->locals = NULL;
    shell->is_deciding = false;
    return outer;
}

void subshell_leave(Shell *shell, Subshell outer) {
    state_restore(shell, outer.state);
    shell->departures.count = outer.departures;
    shell->locals = outer.locals;
    shell->is_deciding = outer.is_deciding;
    shell->exports_all = outer.exports_all;
    shell->ignores_case = outer.ignores_case;
    shell->missed_file = outer.missed_file;
    shell->flow = FLOW_ON;
}

static int run_apart(Shell *shell, const Node *node) {
    Subshell outer = subshell_enter(shell);
    int status = run_node(shell, node);
    subshell_leave(shell, outer);
    return status;
}

static int run_pipeline(Shell *shell, const Node *node) {
    const char *input = shell->input;
    Text *output = shell->output;
    int status = EXIT_TRUE;
    for (size_t i = 0; i < node->parts.count; i++) {
        Text piped = {.arena = shell->arena};
        shell->output = i + 1 < node->parts.count ? &piped : output;
        status = run_apart(shell, node->parts.items[i]);
        shell->input = text_chars(&piped);
    }
    shell->input = input;
    shell->output = output;
    return status;
}

int run_shell_text(Shell *shell, const char *text, const char **fault) {
    Parser parser = parser_at(shell->arena, text, shell->line);
    int status = EXIT_TRUE;
    shell_spend(shell, WORK_PER_PARSED_BYTE * (double)strlen(text));
    for (const Node *node; is_running(shell) && (node = parser_next_line(&parser));)
        status = run_node(shell, node);
    *fault = parser.fault;
    if (parser.fault)
        shell->line = parser.line;
    return parser.fault ? EXIT_UNKNOWN : status;
}

const char *output_of(Shell *shell, const char *commands) {
    Text *outer_output = shell->output, output = {.arena = shell->arena};
    const char *fault, *start = commands + strspn(commands, " ");
    int line = shell->line;
    Subshell outer = subshell_enter(shell);
    shell->output = &output;
    int status = run_shell_text(
        shell, *start == '<' ? arena_printf(shell->arena, "cat %s", start) : start, &fault);
    bool may_differ = fault || shell->departures.count > outer.departures;
    subshell_leave(shell, outer);
    shell->output = outer_output;
    shell->line = line;
    shell->status = status;
    while (output.length > 0 && output.chars[output.length - 1] == '\n')
        output.chars[--output.length] = '\0';
    return may_differ ? mark_of_output(shell, "a subshell") : text_chars(&output);
}

static int call_function(Shell *shell, const Node *body, TextList arguments) {
    SavedList locals = {0}, *outer = shell->locals;
    size_t departures = shell->departures.count,
           printed = shell->output ? shell->output->length : 0;
    save_variable(shell, &locals, "@");
    variable_set_list(shell, "@", arguments);
    shell->locals = &locals;
    shell->status = run_node(shell, body);
    bool may_have_left = shell->departures.count > departures;
    flow_arrive(shell, FLOW_RETURN, departures);
    if (may_have_left && shell->output && shell->output->length > printed)
        shell_print(shell, mark_of_output(shell, "a function"));
    shell->locals = outer;
    restore_variables(shell, locals);
    return shell->status;
}

int run_words(Shell *shell, TextList words) {
    int status = EXIT_TRUE;
    if (words.count == 0)
        return status;
    const Node *function = map_get(&shell->functions, random_mix_text(0, words.items[0]));
    if (function)
        return call_function(shell, function, texts_after(words, 1));
    if (run_builtin(shell, words, &status) || run_utility(shell, words, &status))
        return status;
    return shell_launch(shell, words);
}

/* The assignments after `export` and its kin are not split, and are left to the builtin. */
static TextList expand_command(Shell *shell, TextList written) {
    bool declares = written.count > 0 && is_declaration(written.items[0]);
    bool was_deciding = shell->is_deciding;
    shell->is_deciding = written.count > 0 && (strcmp(written.items[0], "[") == 0 ||
                                               strcmp(written.items[0], "test") == 0);
    TextList words = {0};
    for (size_t i = 0; i < written.count; i++) {
        size_t first = words.count;
        if (declares && assignment_length(written.items[i]) > 0) {
            *LIST_PUSH(shell->arena, &words) = written.items[i];
            continue;
        }
        expand_fields(shell, written.items[i], &words);
        for (; declares && first < words.count; first++)
            words.items[first] = requoted(shell, words.items[first]);
    }
    shell->is_deciding = was_deciding;
    return words;
}

static int run_simple(Shell *shell, const Node *node) {
    size_t count = 0;
    while (count < node->words.count && assignment_length(node->words.items[count]) > 0)
        count++;
    bool only_assigns = count == node->words.count;
    if (only_assigns && !strstr(join_fields(shell, node->words, ""), "$?"))
        shell->status = EXIT_TRUE;
    TextList words = expand_command(shell, texts_after(node->words, count));
    SavedList saved = {0};
    for (size_t i = 0; i < count; i++) {
        const char *word = node->words.items[i];
        const char *name = arena_text(shell->arena, word, identifier_length(word));
        if (words.count > 0)
            save_variable(shell, &saved, name);
        variable_assign(shell, word, false);
        if (words.count > 0)
            export_variable(shell, name);
    }
    int status = words.count > 0 && !shell->has_failed ? run_words(shell, words) : shell->status;
    restore_variables(shell, saved);
    return status;
}

static int decide(Shell *shell, const Node *node) {
    bool was_deciding = shell->is_deciding;
    int status;
    shell->is_deciding = true;
    if (node->kind == NODE_TEST) {
        status = run_test(shell, node->words, true);
    } else if (node->kind == NODE_MATCH) {
        status = run_match(shell, node->words);
    } else {
        const char *number =
            shell_arithmetic(shell, expand_text(shell, node->words.items[0], EXPAND_TEXT));
        status = has_mark(number) ? EXIT_UNKNOWN : strcmp(number, "0") == 0;
    }
    shell->is_deciding = was_deciding;
    return status;
}

static int run_plain(Shell *shell, const Node *node) {
    int status = EXIT_TRUE;
    switch (node->kind) {
    case NODE_SIMPLE:
        return run_simple(shell, node);
    case NODE_LIST:
        for (size_t i = 0; i < node->parts.count && is_running(shell); i++)
            status = run_node(shell, node->parts.items[i]);
        return status;
    case NODE_PIPELINE:
        return run_pipeline(shell, node);
    case NODE_AND:
    case NODE_OR:
        return run_chain(shell, node);
    case NODE_NOT:
        return status_negated(run_node(shell, node->parts.items[0]));
    case NODE_SUBSHELL:
        return run_apart(shell, node->parts.items[0]);
    case NODE_IF:
        return run_branches(shell, node, 0);
    case NODE_WHILE:
        return run_while(shell, node);
    case NODE_FOR:
        return run_for(shell, node);
    case NODE_FUNCTION:
        map_put(&shell->functions, shell->arena, random_mix_text(0, node->words.items[0]),
                node->parts.items[0]);
        return status;
    default:
        return decide(shell, node);
    }
}

static const char *redirected_input(Shell *shell, const Redirect *redirect) {
    if (redirect->kind == REDIRECT_DOCUMENT)
        return redirect->is_literal ? redirect->word
                                    : expand_text(shell, redirect->word, EXPAND_DOCUMENT);
    const char *word = expand_text(shell, redirect->word, EXPAND_TEXT);
    return redirect->kind == REDIRECT_STRING ? arena_printf(shell->arena, "%s\n", word)
                                             : script_file_or_mark(shell, word);
}

static int run_redirected(Shell *shell, const Node *node) {
    const char *input = shell->input, *path = NULL;
    Text *output = shell->output, written = {.arena = shell->arena};
    bool appends = false, has_own_input = false;
    for (size_t i = 0; i < node->redirects.count; i++) {
        const Redirect *redirect = node->redirects.items[i];
        if (redirect->kind == REDIRECT_WRITE || redirect->kind == REDIRECT_APPEND) {
            path = expand_text(shell, redirect->word, EXPAND_TEXT);
            appends = redirect->kind == REDIRECT_APPEND;
            shell->output = &written;
        } else if (redirect->kind == REDIRECT_AWAY) {
            shell->output = NULL;
        } else if (redirect->kind != REDIRECT_OTHER) {
            shell->input = redirected_input(shell, redirect);
            has_own_input = true;
        }
    }
    int status = run_plain(shell, node);
    shell->input = has_own_input ? input : shell->input;
    shell->output = output;
    if (path)
        script_file_store(shell, path, text_chars(&written), appends);
    return status;
}

int run_node(Shell *shell, const Node *node) {
    shell->line = node->line;
    bool may_run = shell_descend(shell) && shell_spend(shell, WORK_PER_COMMAND);
    shell->status = may_run ? run_redirected(shell, node) : EXIT_UNKNOWN;
    shell->depth--;
    return shell->status;
}
