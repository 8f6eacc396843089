#include "tests/support/program.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files/path.h"
#include "base/files/text.h"
#include "base/files/write.h"
#include "tests/support/check.h"
#include "tests/support/paths.h"

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_folder(void *folder) {
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

/* Named after the process and the arena, so that each call finds the same one. */
static const char *scratch_folder(Arena *arena) {
    const char *parent = getenv("TMPDIR");
    char *folder = arena_printf(arena, "%s/prerun-test-%ld-%p", parent ? parent : "/tmp",
                                (long)getpid(), (void *)arena);
    if (mkdir(folder, 0700) == 0)
        arena_defer(arena, remove_folder, folder);
    else if (errno != EEXIST)
        fail_at(__FILE__, __LINE__, "%s: %s", folder, strerror(errno));
    return folder;
}

const char *scratch_file(Arena *arena, const char *name, const char *text) {
    const char *folder = scratch_folder(arena);
    for (const char *slash = name; (slash = strchr(slash, '/')); slash++)
        mkdir(arena_printf(arena, "%s/%.*s", folder, (int)(slash - name), name), 0700);
    const char *path = arena_printf(arena, "%s/%s", folder, name);
    Error err;
    if (text)
        assert_ok(file_write(path, text, strlen(text), &err), &err);
    return path;
}

char *read_or_fail(Arena *arena, const char *path) {
    char *text;
    Error err;
    assert_ok(file_read_text(arena, path, (size_t)1 << 30, &text, &err), &err);
    return text;
}

static _Noreturn void become_shell(Arena *arena, const char *line, const char *out_path,
                                   const char *err_path) {
    const char *search = getenv("PATH");
    setenv("PATH", arena_printf(arena, "%s:%s", build_path(arena, ""), search ? search : "/bin"),
           1);
    setenv("XDG_CACHE_HOME", path_beside(arena, out_path, "."), 1);
    if (freopen("/dev/null", "r", stdin) && freopen(out_path, "w", stdout) &&
        freopen(err_path, "w", stderr) && chdir(source_path(arena, "")) == 0)
        execl("/bin/sh", "sh", "-c", line, (char *)NULL);
    _exit(127);
}

static double seconds_of(struct timeval time) {
    return (double)time.tv_sec + (double)time.tv_usec * 1e-6;
}

static ProgramRun run_line(Arena *arena, const char *line) {
    const char *out_path = scratch_file(arena, ".stdout", NULL);
    const char *err_path = scratch_file(arena, ".stderr", NULL);
    double start_s = clock_now_s();
    fflush(NULL);
    pid_t child = fork();
    if (child == 0)
        become_shell(arena, line, out_path, err_path);
    int status;
    struct rusage usage;
    if (child < 0 || wait4(child, &status, 0, &usage) != child)
        fail_at(__FILE__, __LINE__, "cannot run %s: %s", line, strerror(errno));
    ProgramRun run = {.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                      .wall_s = clock_now_s() - start_s,
                      .cpu_s = seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime),
                      .peak_bytes = (double)usage.ru_maxrss * 1024};
    run.out = read_or_fail(arena, out_path);
    run.err = read_or_fail(arena, err_path);
    return run;
}

ProgramRun run_shell(Arena *arena, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *line = arena_vprintf(arena, format, args);
    va_end(args);
    return run_line(arena, line);
}

ProgramRun run_prerun(Arena *arena, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *rest = arena_vprintf(arena, format, args);
    va_end(args);
    return run_shell(arena, "prerun %s", rest);
}

const cJSON *run_prerun_json(Arena *arena, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *rest = arena_vprintf(arena, format, args);
    va_end(args);
    ProgramRun run = run_prerun(arena, "%s --json", rest);
    if (run.status != 0)
        fail_at(__FILE__, __LINE__, "prerun %s exits %d:\n%s", rest, run.status, run.err);
    cJSON *result;
    Error err;
    assert_ok(json_parse(arena, run.out, "standard output", &result, &err), &err);
    return result;
}
