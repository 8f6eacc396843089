/* A `prerun ui` of the test's own, and plain HTTP requests to it. */
#pragma once

#include <sys/types.h>

#include "base/json/json.h"

typedef struct {
    Arena *arena;
    pid_t pid; /* 0 once stopped */
    int port;
} WebServer;

typedef struct {
    int status;
    const char *headers;
    const char *body;
} WebReply;

/* Runs in `folder`, which is its TMPDIR too, on a free port, until web_stop or the arena's end. */
WebServer *web_start(Arena *arena, const char *folder, const char *time_limit);
/* Sends SIGTERM, and returns the exit status. */
int web_stop(WebServer *server);

/* Sends the text as it is, and returns the open socket. */
int web_send(const WebServer *server, const char *request);
/* Reads to the end, and closes the socket. */
WebReply web_receive(const WebServer *server, int fd);

/* The request that the page would make for this configuration. */
const char *web_question(const WebServer *server, const char *configuration);

/* A living child of the process; 0 when it has none. */
pid_t child_of(pid_t parent);
bool process_is_alive(pid_t pid);
