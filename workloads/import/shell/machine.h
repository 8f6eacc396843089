/* What the parts of the shell reader share. Texts are C strings, in which an unknown part is a mark
 * of three bytes that no UTF-8 text holds. So a mark travels through variables, files, sed and eval
 * as the text that it stands for would. */
#pragma once

#include "base/map.h"
#include "workloads/import/shell/shell.h"
#include "workloads/import/shell/syntax.h"

enum { MARK_BYTE = 0xff, MARK_BYTES = 3, MAX_SHELL_FILE_BYTES = 1 << 20 };
/* A command's exit status. */
enum { EXIT_UNKNOWN = -1, EXIT_TRUE, EXIT_FALSE };

/* Never changed once set, so that states can share it. A plain variable has one item, and one that
 * is known to be unset has none. The files that the script writes are variables too. */
typedef struct {
    TextList items; /* NULL for a gap in an array */
    TextList keys;  /* of an associative array */
    bool is_array, is_associative, is_exported, is_integer;
    int (*recase)(int); /* tolower under declare -l, or toupper under -u */
    const char *target; /* under declare -n, the variable that it stands for */
} Value;

typedef struct Shell Shell;

struct ShellState {
    Shell *shell;
    LIST(const Value *) values; /* by a variable's slot; NULL for one that the script never set */
};

typedef struct {
    const char *name;
    size_t slot;
    bool is_used; /* since it was last set */
} Variable;

typedef enum { FLOW_ON, FLOW_CONTINUE, FLOW_BREAK, FLOW_RETURN, FLOW_EXIT } Flow;

/* A branch that may have left its loop or function, to be merged where that leads. */
typedef struct {
    Flow flow;
    ShellState state;
} Departure;

typedef struct {
    const char *name;
    const Value *value;
} Saved;

typedef LIST(Saved) SavedList;

struct Shell {
    Arena *arena;
    ShellScript *script;
    Error *err;
    bool has_failed;
    double work;
    int depth;

    const char *folder; /* the script's; NULL when no file may be opened */
    const char *file;
    int line;
    TextList open_scripts;
    const char *missed_file; /* the latest source of settings that could not be read */
    Map disk_files;

    Map variables_by_name, functions, marks_by_cause;
    LIST(Variable *) variables;
    ShellWords causes;
    ShellState state;
    size_t changes; /* to variables, so far */
    SavedList *locals;
    bool exports_all, ignores_case;

    Flow flow;
    int loops_to_leave, status, exit_line;
    LIST(Departure) departures;
    int doubts;       /* enclosing branches that may not be taken */
    int guards;       /* enclosing branches that were chosen by what is unset */
    bool is_deciding; /* in a condition, where what is unset is empty */
    size_t leanings;  /* decisions so far that took something as unset */
    TextList taken_as_unset;

    const char *input; /* what is left of standard input; NULL when it is not known */
    Text *output;      /* NULL when nothing reads it */
};

static inline bool is_running(const Shell *shell) {
    return shell->flow == FLOW_ON && !shell->has_failed;
}

static inline TextList texts_after(TextList texts, size_t count) {
    return count < texts.count
               ? (TextList){texts.items + count, texts.count - count, texts.count - count}
               : (TextList){0};
}

/* shell.c. Work is counted in bytes handled. False once it is past the limit. */
bool shell_spend(Shell *shell, double work);
/* The caller lowers `depth` again, whatever this returns. */
bool shell_descend(Shell *shell);
void shell_fail(Shell *shell, const char *fault);
void shell_note(Shell *shell, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Whether a word is in a list of them, each between spaces. */
bool word_is_among(const char *word, const char *names);
void shell_print(Shell *shell, const char *text);

/* scripts.c */
/* A command that is neither the shell's nor a utility that is known here. */
int shell_launch(Shell *shell, TextList words);
int source_script(Shell *shell, const char *path, TextList arguments);
/* Returns a syntax error, with shell->line left at it; NULL when there is none. */
const char *run_file(Shell *shell, const char *path, const char *text);
/* From here on, a variable that the script does not set may come from `name`. */
void miss_settings(Shell *shell, const char *verb, const char *name);
/* If the text is just a program's output, takes it for settings that are missing. */
void miss_settings_in(Shell *shell, const char *text);
ShellCommand command_of(Shell *shell, TextList words);

/* unknown.c */
const char *mark_new(Shell *shell, ShellDoubt doubt, const char *written, const char *why);
const char *mark_of_unset(Shell *shell, const char *name);
const char *mark_of_output(Shell *shell, const char *program);
/* For what is computed from a text that holds marks. */
const char *mark_like(Shell *shell, const char *text);
bool has_mark(const char *text);
void take_as_unset(Shell *shell, const char *name);
/* Takes what is unset in the text as empty, unless a missed file may set it. */
const char *without_unset(Shell *shell, const char *text);
int marked_is_empty(Shell *shell, const char *text); /* as an exit status */
/* With `stand_in` for each mark, or what it stands for when that is NULL. */
ShellWord marked_word(Shell *shell, const char *text, const char *stand_in);
/* ${NAME:-fallback} where a missed file may set NAME, whose mark is `missed`. */
const char *default_after_miss(Shell *shell, const char *missed, const char *fallback);
const char *merge_texts(Shell *shell, const char *a, const char *b);
TextList merge_lists(Shell *shell, TextList a, TextList b);

/* variables.c. "@" holds the arguments. */
const Value *variable_in(const ShellState *state, const char *name);
const Value *variable_value(Shell *shell, const char *name); /* counts as a use */
const char *variable_text(Shell *shell, const char *name);   /* NULL when it is unset */
void variable_put(Shell *shell, const char *name, const Value *value);
/* The same, but of a name for another variable it replaces the name itself. */
void variable_replace(Shell *shell, const char *name, const Value *value);
void variable_set_exported(Shell *shell, const char *name, const char *text);
/* Exports an expanded NAME=text, and passes over any other word. */
void variable_pass_on(Shell *shell, const char *word);
void variable_set(Shell *shell, const char *name, const char *text);
void variable_set_list(Shell *shell, const char *name, TextList items);
TextList without_gaps(Shell *shell, const Value *value);
/* A copy that may be changed and then set. */
Value *variable_copy(Shell *shell, const char *name);
/* The place of an array's item, which may be past its end; -1 when the key is not known. */
long item_index(Shell *shell, const Value *value, const char *key);
/* Carries out NAME=WORD, NAME+=(WORDS) and their like, as written or already expanded. */
void variable_assign(Shell *shell, const char *word, bool is_expanded);
void export_variable(Shell *shell, const char *name);
void save_variable(Shell *shell, SavedList *saved, const char *name);
void restore_variables(Shell *shell, SavedList saved);
ShellState state_copy(Shell *shell);
/* Makes unknown whatever the other state has otherwise. */
void state_merge(Shell *shell, ShellState other);
/* Goes back to a state, but for the files written since. */
void state_restore(Shell *shell, ShellState before);
void keep_only_exported(Shell *shell);
/* The files that the script has written stay, and so does $PWD, by which they are found. */
void forget_variables(Shell *shell);

/* files.c */
const char *path_from_here(Shell *shell, const char *path);
/* NULL when it cannot be had. *found, if asked for, is where it was. */
const char *script_file(Shell *shell, const char *path, const char **found);
const char *script_file_or_mark(Shell *shell, const char *path);
void script_file_store(Shell *shell, const char *path, const char *text, bool appends);

/* expand.c */
typedef enum {
    EXPAND_TEXT,
    EXPAND_FIELDS,
    EXPAND_GLOB,    /* what was quoted comes out escaped */
    EXPAND_REGEX,   /* the same */
    EXPAND_DOCUMENT /* quotes are plain characters */
} ExpandMode;
const char *expand_text(Shell *shell, const char *word, ExpandMode mode);
void expand_fields(Shell *shell, const char *word, TextList *fields);
TextList split_fields(Shell *shell, const char *text, const char *separators);
const char *join_fields(Shell *shell, TextList texts, const char *separator);
const char *field_separators(Shell *shell);
const char *unescaped_text(Shell *shell, const char *text);

/* parameter.c: what stands between ${ and }. */
typedef struct {
    TextList items;
    bool is_joined;   /* by * */
    const char *word; /* if set, this is to be expanded in its place */
} Parameter;
Parameter parameter_of(Shell *shell, const char *text);
/* It holds a mark, or is an extended one. */
bool glob_is_unknown(const char *pattern);
bool glob_matches(Shell *shell, const char *pattern, const char *text);

/* arithmetic.c: a whole number as text, or a mark. */
const char *shell_arithmetic(Shell *shell, const char *expression);

/* conditions.c */
int run_test(Shell *shell, TextList words, bool is_double);
int run_match(Shell *shell, TextList words);
int status_negated(int status);

/* run.c */
int run_node(Shell *shell, const Node *node);
/* On a syntax error, stops there and sets *fault. */
int run_shell_text(Shell *shell, const char *text, const char **fault);
int run_words(Shell *shell, TextList words);
const char *output_of(Shell *shell, const char *commands);
/* Merges the branches since then that left by this flow, and goes on if the current one did.
 * Returns whether any did. */
bool flow_arrive(Shell *shell, Flow flow, size_t first_departure);

/* What a subshell cannot change in its parent. */
typedef struct {
    ShellState state;
    size_t departures;
    SavedList *locals;
    bool is_deciding, exports_all, ignores_case;
    const char *missed_file;
} Subshell;
Subshell subshell_enter(Shell *shell);
void subshell_leave(Shell *shell, Subshell outer);

/* builtins.c and utilities.c: false when the command is none of theirs. */
bool run_builtin(Shell *shell, TextList words, int *status);
/* The letters of the options that *words starts with; it is left with what follows them. */
const char *take_option_letters(Shell *shell, TextList *words);
/* Such a command gets its assignments as written. */
bool is_declaration(const char *command);
/* An expanded NAME=text, as it would be written. */
const char *requoted(Shell *shell, const char *word);
bool run_utility(Shell *shell, TextList words, int *status);

/* filters.c and options.c: a program's output, or NULL for a form that is not known here. */
const char *wc_output(Shell *shell, TextList arguments);
const char *tr_output(Shell *shell, TextList arguments);
const char *head_output(Shell *shell, TextList arguments);
const char *tail_output(Shell *shell, TextList arguments);
const char *cut_output(Shell *shell, TextList arguments);
const char *grep_output(Shell *shell, TextList arguments);
const char *xargs_output(Shell *shell, TextList arguments);
const char *getopt_output(Shell *shell, TextList arguments);
int run_getopts(Shell *shell, TextList words);

/* slurm.c. The last value that the leading options give to one of `names`, or to any if that is
 * NULL. */
const char *slurm_option(Shell *shell, TextList words, const char *names);
TextList slurm_after_options(Shell *shell, TextList words);
/* The list that --export takes. */
void slurm_export(Shell *shell, const char *list);
/* `options` are sbatch's. When NULL, #SBATCH lines still make a job, unless this is one already. */
void slurm_start_job(Shell *shell, const char *text, const TextList *options);
/* `options` are srun's. */
void slurm_start_step(Shell *shell, TextList options);

/* containers.c. `words` follow a program's name: if it starts a container, the environment becomes
 * that container's. */
void container_enter(Shell *shell, const char *program, TextList words);

/* sed.c. NULL when the script has more than substitutions. */
const char *sed_apply(Shell *shell, const char *script, bool is_extended, const char *text);
/* As an exit status. *groups gets the match and its groups. */
int regex_match(Shell *shell, const char *pattern, const char *text, TextList *groups);
/* Keeps the lines that match, or those that do not. False for a pattern that is not read. */
bool regex_select(Shell *shell, const char *pattern, bool is_extended, bool wanted,
                  TextList *lines);
