#include "cli/progress.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* In memory that the drawing process shares. */
struct Progress {
    atomic_size_t done;
    atomic_size_t total;
    atomic_int drawn_columns;
    pid_t drawer;
};

enum { TICKS_PER_SECOND = 4, BAR_COLUMNS = 24 };

static void note_progress(void *context, size_t done, size_t total) {
    Progress *progress = context;
    progress->total = total;
    progress->done = done;
}

static void draw(Progress *progress, long seconds) {
    static const char bar[BAR_COLUMNS + 1] = "########################";
    size_t done = progress->done;
    size_t total = progress->total;
    char line[80];
    int columns =
        total > 1 && done <= total
            ? snprintf(line, sizeof line, "simulating [%-*.*s] %zu of %zu, %ld s", BAR_COLUMNS,
                       (int)(done * BAR_COLUMNS / total), bar, done, total, seconds)
            : snprintf(line, sizeof line, "working, %ld s", seconds);
    if (columns > progress->drawn_columns)
        progress->drawn_columns = columns;
    dprintf(STDERR_FILENO, "\r%-*s", (int)progress->drawn_columns, line);
}

static _Noreturn void keep_drawing(Progress *progress, pid_t parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (long tick = 0; getppid() == parent; tick++) {
        if (tick >= TICKS_PER_SECOND)
            draw(progress, tick / TICKS_PER_SECOND);
        nanosleep(&(struct timespec){.tv_nsec = 1000000000 / TICKS_PER_SECOND}, NULL);
    }
    _exit(0);
}

Progress *progress_start(Runner *runner) {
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
    runner->on_progress = note_progress;
    runner->progress_context = progress;
    return progress;
}

void progress_stop(Progress *progress) {
    if (!progress)
        return;
    if (progress->drawer > 0) {
        kill(progress->drawer, SIGKILL);
        waitpid(progress->drawer, NULL, 0);
    }
    if (progress->drawn_columns > 0)
        dprintf(STDERR_FILENO, "\r%*s\r", (int)progress->drawn_columns, "");
    munmap(progress, sizeof *progress);
}
