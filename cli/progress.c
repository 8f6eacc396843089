#include "cli/progress.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const int endings[] = {SIGINT, SIGTERM};

/* In memory that the drawing process shares. */
struct Progress {
    atomic_size_t done;
    atomic_size_t total;
    atomic_int drawn_columns;
    pid_t drawer;
    const char *last_words;
    struct sigaction before[COUNT_OF(endings)];
};

enum { TICKS_PER_SECOND = 4, BAR_COLUMNS = 24, LINE_BYTES = 128, LARGE_FILE_BYTES = 1 << 20 };

static Progress *showing; /* for the signal handler */

static void note_progress(void *context, size_t done, size_t total) {
    Progress *progress = context;
    progress->total = total;
    progress->done = done;
}

/* Below 0 unless the process is partway through reading a large file on that descriptor. */
static double share_read(pid_t pid, int descriptor) {
    char path[64], info[128] = {0};
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)pid, descriptor);
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size < LARGE_FILE_BYTES)
        return -1;
    snprintf(path, sizeof path, "/proc/%d/fdinfo/%d", (int)pid, descriptor);
    int file = open(path, O_RDONLY);
    const char *flags = read(file, info, sizeof info - 1) > 0 ? strstr(info, "flags:") : NULL;
    close(file);
    if (!flags || (strtol(flags + strlen("flags:"), NULL, 8) & O_ACCMODE) != O_RDONLY)
        return -1;
    double share = strtod(info + strlen("pos:"), NULL) / (double)status.st_size;
    return share > 0 && share < 1 ? share : -1;
}

/* The kernel knows how far any reader has come, so none of them has to report it. */
static double share_of_input(pid_t pid) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd", (int)pid);
    DIR *listing = opendir(path);
    double share = -1;
    for (const struct dirent *entry; listing && share < 0 && (entry = readdir(listing));)
        share = share_read(pid, (int)strtol(entry->d_name, NULL, 10));
    if (listing)
        closedir(listing);
    return share;
}

static void draw(Progress *progress, pid_t parent, long seconds) {
    static const char bar[BAR_COLUMNS + 1] = "########################";
    size_t done = progress->done;
    size_t total = progress->total;
    double share = share_of_input(parent);
    char line[LINE_BYTES];
    if (share >= 0)
        snprintf(line, sizeof line, "reading [%-*.*s] %.0f%% of a file, %ld s", BAR_COLUMNS,
                 (int)(share * BAR_COLUMNS), bar, 100 * share, seconds);
    else if (total > 1 && done < total)
        snprintf(line, sizeof line, "simulating [%-*.*s] %zu of %zu so far, %ld s", BAR_COLUMNS,
                 (int)(done * BAR_COLUMNS / total), bar, done, total, seconds);
    else
        snprintf(line, sizeof line, "%s, %ld s", done < total ? "simulating" : "working", seconds);
    if ((int)strlen(line) > progress->drawn_columns)
        progress->drawn_columns = (int)strlen(line);
    dprintf(STDERR_FILENO, "\r%-*s", (int)progress->drawn_columns, line);
}

static _Noreturn void keep_drawing(Progress *progress, pid_t parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (long tick = 0; getppid() == parent; tick++) {
        if (tick >= TICKS_PER_SECOND)
            draw(progress, parent, tick / TICKS_PER_SECOND);
        nanosleep(&(struct timespec){.tv_nsec = 1000000000 / TICKS_PER_SECOND}, NULL);
    }
    _exit(0);
}

/* Safe in a signal handler. The terminal may have echoed ^C after the line. */
static void erase(const Progress *progress) {
    if (progress->drawer > 0) {
        kill(progress->drawer, SIGKILL);
        waitpid(progress->drawer, NULL, 0);
    }
    char blank[LINE_BYTES + sizeof "\r^C\r"];
    size_t length = (size_t)progress->drawn_columns + strlen("\r^C\r");
    memset(blank, ' ', length);
    blank[0] = blank[length - 1] = '\r';
    if (progress->drawn_columns > 0)
        (void)!write(STDERR_FILENO, blank, length);
}

static void on_ending(int number) {
    erase(showing);
    (void)!write(STDERR_FILENO, showing->last_words, strlen(showing->last_words));
    raise(number);
}

Progress *progress_start(Runner *runner, const char *last_words) {
    if (!isatty(STDERR_FILENO))
        return NULL;
    Progress *progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (progress == MAP_FAILED)
        return NULL;
    pid_t parent = getpid();
    pid_t drawer = fork();
    if (drawer == 0)
        keep_drawing(progress, parent);
    progress->drawer = drawer;
    progress->last_words = last_words;
    showing = progress;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (sigaction(endings[i], NULL, &progress->before[i]) == 0 &&
            progress->before[i].sa_handler != SIG_IGN)
            sigaction(endings[i],
                      &(struct sigaction){.sa_handler = on_ending, .sa_flags = SA_RESETHAND}, NULL);
    runner->on_progress = note_progress;
    runner->progress_context = progress;
    return progress;
}

void progress_stop(Progress *progress) {
    if (!progress)
        return;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        sigaction(endings[i], &progress->before[i], NULL);
    erase(progress);
    munmap(progress, sizeof *progress);
}
