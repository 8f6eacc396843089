/* Work in a forked process, whose crash is then a message and not our own end. A child dies with
 * its parent. */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

/* Writes all the bytes to a descriptor; false with errno set. */
bool write_all(int fd, const char *bytes, size_t length);
/* An open file from that byte on, with a NUL after it. */
char *read_from(Arena *arena, int fd, off_t start);

/* Holds back the signals that would end the process, until `before` is set again; returns them. */
sigset_t signals_hold(sigset_t *before);

/* Runs in the child. What it adds to `reply`, or else its error, reaches the parent. */
typedef bool (*ChildWork)(void *context, Text *reply, Error *err);

/* A child that dies gives STATUS_FAILED, with the last that it wrote to standard error. */
bool child_run(Arena *arena, ChildWork work, void *context, const char **reply, Error *err);

/* The same in steps, to run several at once. */
typedef struct {
    pid_t pid;
    int done_fd; /* readable once the child has ended */
    int reply_fd, log_fd;
} Child;

bool child_start(ChildWork work, void *context, Child *out, Error *err);
bool child_finish(Arena *arena, Child *child, const char **reply, Error *err);
void child_abandon(Child *child);
