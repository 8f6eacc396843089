#include "base/child.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { QUOTED_LOG_BYTES = 900 };

bool write_all(int fd, const char *bytes, size_t length) {
    while (length > 0) {
        ssize_t written = write(fd, bytes, length);
        if (written < 0 && errno != EINTR)
            return false;
        if (written > 0) {
            bytes += written;
            length -= (size_t)written;
        }
    }
    return true;
}

sigset_t signals_hold(sigset_t *before) {
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t held;
    sigemptyset(&held);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct sigaction action;
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&held, endings[i]);
    }
    sigprocmask(SIG_BLOCK, &held, before);
    return held;
}

/* The reply is a status digit, then the text or the Error. */
static _Noreturn void be_child(ChildWork work, void *context, const Child *self, pid_t parent) {
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        _exit(STATUS_FAILED);
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    dup2(self->log_fd, STDERR_FILENO);
    Text reply = {.arena = arena_new()};
    Error err = {.status = STATUS_FAILED};
    bool worked = work(context, &reply, &err);
    char status = (char)('0' + (worked ? STATUS_OK : err.status));
    bool sent = write_all(self->reply_fd, &status, 1) &&
                (worked ? write_all(self->reply_fd, reply.chars, reply.length)
                        : write_all(self->reply_fd, (const char *)&err, sizeof err));
    _exit(sent ? STATUS_OK : STATUS_FAILED);
}

bool child_start(ChildWork work, void *context, Child *out, Error *err) {
    int done[2] = {-1, -1};
    pid_t parent = getpid();
    *out = (Child){.reply_fd = memfd_create("reply", 0), .log_fd = memfd_create("log", 0)};
    bool ready = out->reply_fd >= 0 && out->log_fd >= 0 && pipe(done) == 0;
    out->pid = ready ? fork() : -1;
    if (out->pid == 0)
        be_child(work, context, out, parent);
    int cause = errno;
    close(done[1]);
    out->done_fd = done[0];
    if (out->pid > 0)
        return true;
    close(out->done_fd);
    close(out->reply_fd);
    close(out->log_fd);
    return FAILED(err, "cannot start a worker: %s; try a smaller --jobs", strerror(cause));
}

char *read_from(Arena *arena, int fd, off_t start) {
    off_t length = lseek(fd, 0, SEEK_END) - start;
    char *text = arena_alloc(arena, (size_t)(length > 0 ? length : 0) + 1, 1);
    for (off_t at = 0; at < length;) {
        ssize_t got = pread(fd, text + at, (size_t)(length - at), start + at);
        if (got <= 0)
            break;
        at += got;
    }
    return text;
}

bool child_finish(Arena *arena, Child *child, const char **reply, Error *err) {
    int ending = 0;
    while (waitpid(child->pid, &ending, 0) < 0 && errno == EINTR)
        continue;
    close(child->done_fd);
    const char *text = read_from(arena, child->reply_fd, 0);
    const char *log = read_from(arena, child->log_fd, 0);
    close(child->reply_fd);
    close(child->log_fd);
    if (WIFSIGNALED(ending))
        return FAILED(err, "a worker died (%s)%s%.*s", strsignal(WTERMSIG(ending)),
                      *log ? ": " : "", QUOTED_LOG_BYTES, log);
    if (WEXITSTATUS(ending) != STATUS_OK || !*text)
        return FAILED(err, "a worker failed: %.*s", QUOTED_LOG_BYTES, log);
    *reply = text + 1;
    if (text[0] == '0' + STATUS_OK)
        return true;
    memcpy(err, *reply, sizeof *err);
    return false;
}

bool child_run(Arena *arena, ChildWork work, void *context, const char **reply, Error *err) {
    Child child;
    return child_start(work, context, &child, err) && child_finish(arena, &child, reply, err);
}

void child_abandon(Child *child) {
    Arena *arena = arena_new();
    const char *reply;
    Error ignored;
    kill(child->pid, SIGKILL);
    child_finish(arena, child, &reply, &ignored);
    arena_free(arena);
}
