/* The variables that Slurm gives a job: "Output Environment Variables" in sbatch's manual. */
#include <string.h>

#include "workloads/import/shell/machine.h"

typedef struct {
    const char *name, *value;
} Option;

/* Moves *words past the option that they start with. */
static Option take_option(Shell *shell, TextList *words) {
    static const char switches[] =
        " -H -k -O -Q -s -v -W --contiguous --exclusive --get-user-env --hold --ignore-pbs --nice "
        "--no-kill --no-requeue --overcommit --oversubscribe --parsable --propagate --quiet "
        "--reboot --requeue --spread-job --test-only --use-min-nodes --verbose --wait "
        /* srun's, and those of Pyxis. */
        "-E -K -l -u -X --exact --kill-on-bad-exit --label --overlap --preserve-env --pty "
        "--unbuffered --container-entrypoint --container-mount-home --container-remap-root "
        "--container-writable --no-container-entrypoint --no-container-mount-home "
        "--no-container-remap-root ";
    const char *word = words->items[0];
    size_t length = word[1] == '-' ? strcspn(word, "=") : strnlen(word, 2);
    Option option = {arena_text(shell->arena, word, length), word + length + (word[length] == '=')};
    *words = texts_after(*words, 1);
    if (!word[length] && words->count > 0 && *words->items[0] != '-' &&
        !word_is_among(word, switches)) {
        option.value = words->items[0];
        *words = texts_after(*words, 1);
    }
    return option;
}

static bool starts_with_option(TextList words) {
    return words.count > 0 && *words.items[0] == '-';
}

const char *slurm_option(Shell *shell, TextList words, const char *names) {
    const char *value = NULL;
    while (starts_with_option(words)) {
        Option option = take_option(shell, &words);
        value = !names || word_is_among(option.name, names) ? option.value : value;
    }
    return value;
}

TextList slurm_after_options(Shell *shell, TextList words) {
    while (starts_with_option(words))
        take_option(shell, &words);
    return words;
}

/* sbatch reads no further than the first command. */
static const char *header_option(Shell *shell, const char *text, const char *names) {
    const char *value = NULL;
    for (; *(text += strspn(text, " \t\n")) == '#'; text += strcspn(text, "\n")) {
        if (!text_starts_with(text, "#SBATCH"))
            continue;
        const char *line = arena_text(shell->arena, text, strcspn(text, "\n"));
        const char *own =
            slurm_option(shell, texts_after(split_fields(shell, line, " \t\"'"), 1), names);
        value = own ? own : value;
    }
    return value;
}

typedef struct {
    Shell *shell;
    const char *text;
    TextList options;
} Job;

static const char *job_option(Job job, const char *names) {
    const char *given = slurm_option(job.shell, job.options, names);
    return given ? given : header_option(job.shell, job.text, names);
}

/* "8", or "h100:8". A range such as 2-4 is for Slurm to settle. */
static const char *count_in(Shell *shell, const char *value) {
    if (!value)
        return NULL;
    value = strrchr(value, ':') ? strrchr(value, ':') + 1 : value;
    return has_mark(value) || (*value && !value[strspn(value, "0123456789")])
               ? value
               : mark_of_output(shell, "sbatch");
}

static void set_all(Shell *shell, const char *names, const char *value) {
    TextList list = split_fields(shell, value ? names : "", " ");
    for (size_t i = 0; i < list.count; i++)
        variable_set_exported(shell, list.items[i], value);
}

static void set_counts(Job job) {
    Shell *shell = job.shell;
    const char *nodes = count_in(shell, job_option(job, " --nodes -N "));
    const char *node_tasks = count_in(shell, job_option(job, " --ntasks-per-node "));
    const char *tasks = count_in(shell, job_option(job, " --ntasks -n "));
    const char *gpus = count_in(shell, job_option(job, " --gpus-per-node "));
    const char *resource = job_option(job, " --gres ");
    if (!tasks && nodes && node_tasks)
        tasks = shell_arithmetic(shell, arena_printf(shell->arena, "%s*%s", nodes, node_tasks));
    set_all(shell, "SLURM_NNODES SLURM_JOB_NUM_NODES", nodes);
    set_all(shell, "SLURM_NTASKS_PER_NODE", node_tasks);
    set_all(shell, "SLURM_NTASKS SLURM_NPROCS", tasks);
    set_all(shell, "SLURM_GPUS", count_in(shell, job_option(job, " --gpus -G ")));
    set_all(shell, "SLURM_GPUS_PER_NODE SLURM_GPUS_ON_NODE", gpus);
    if (!gpus && resource && text_starts_with(resource, "gpu:") && !strchr(resource, ','))
        set_all(shell, "SLURM_GPUS_ON_NODE", count_in(shell, resource));
}

void slurm_export(Shell *shell, const char *list) {
    TextList items = split_fields(shell, list ? list : "", ",");
    for (size_t i = 0; i < items.count; i++)
        variable_pass_on(shell, items.items[i]);
}

void slurm_start_job(Shell *shell, const char *text, const TextList *options) {
    if (!options && (variable_text(shell, "SLURM_JOB_ID") || !header_option(shell, text, NULL)))
        return;
    Job job = {shell, text, options ? *options : (TextList){0}};
    set_all(shell, "SLURM_JOB_ID SLURM_JOBID",
            arena_printf(shell->arena, "1%s", mark_of_output(shell, "sbatch")));
    set_all(shell, "SLURM_SUBMIT_DIR", path_from_here(shell, "."));
    set_counts(job);
    slurm_export(shell, job_option(job, " --export "));
    const char *array = job_option(job, " --array -a ");
    size_t digits = array ? strspn(array, "0123456789") : 0;
    if (digits == 0)
        return;
    set_all(shell, "SLURM_ARRAY_TASK_ID", arena_text(shell->arena, array, digits));
    if (array[digits])
        shell_note(shell, "Of the job array %.60s, the first task is read.",
                   marked_word(shell, array, NULL).text);
}

/* What srun does not say is the allocation's, and with no count of tasks each node gets one. */
void slurm_start_step(Shell *shell, TextList options) {
    Job step = {shell, "", options};
    const char *job_nodes = variable_text(shell, "SLURM_JOB_NUM_NODES");
    const char *nodes = count_in(shell, job_option(step, " --nodes -N "));
    const char *node_tasks = count_in(shell, job_option(step, " --ntasks-per-node "));
    const char *tasks = count_in(shell, job_option(step, " --ntasks -n "));
    const char *job_node_tasks = variable_text(shell, "SLURM_NTASKS_PER_NODE");
    if (!tasks && !node_tasks && !(nodes && job_node_tasks))
        tasks = variable_text(shell, "SLURM_NTASKS");
    set_counts(step);
    nodes = nodes ? nodes : job_nodes;
    node_tasks = node_tasks ? node_tasks : job_node_tasks ? job_node_tasks : "1";
    if (!tasks && nodes)
        tasks = shell_arithmetic(shell, arena_printf(shell->arena, "%s*%s", nodes, node_tasks));
    set_all(shell, "SLURM_JOB_NUM_NODES", job_nodes);
    set_all(shell, "SLURM_STEP_NUM_NODES", nodes);
    set_all(shell, "SLURM_NTASKS SLURM_NPROCS SLURM_STEP_NUM_TASKS", tasks);
}
