/* A request from its headers to its reply. One that needs an errand waits at the desk, with its
 * connection suspended. */
#pragma once

#include <poll.h>

#include "cli/web/connections.h"
#include "cli/web/files/uploads.h"

enum {
    MAX_ERRANDS = 4,
    PATIENCE_S = 10, /* for a silent connection, and for a whole configuration to arrive */
    WATCHES_OF_AN_ERRAND = 3,
    DESK_WATCHES = MAX_ERRANDS * WATCHES_OF_AN_ERRAND,
};

typedef struct Request Request;

typedef struct {
    Form form;
    int port;
    double time_limit_s;
    Uploads *uploads;
    Connections connections;
    Request *waiting[MAX_ERRANDS]; /* NULL where free */
} Desk;

/* libmicrohttpd calls these two, with the Desk. */
enum MHD_Result request_take(void *context, struct MHD_Connection *connection, const char *url,
                             const char *method, const char *version, const char *bytes,
                             size_t *length, void **state);
void request_end(void *context, struct MHD_Connection *connection, void **state,
                 enum MHD_RequestTerminationCode cause);

/* Says what to wait for, and returns the seconds until an errand runs out of time. */
double desk_watch(const Desk *desk, struct pollfd watched[DESK_WATCHES]);
void desk_attend(Desk *desk, const struct pollfd watched[DESK_WATCHES]);
/* Ends every errand. */
void desk_close(Desk *desk);
