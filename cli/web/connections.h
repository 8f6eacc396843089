/* Keeps room for new connections, by closing those that have been silent for longest. */
#pragma once

#include <microhttpd.h>
#include <stdbool.h>

enum { MAX_CONNECTIONS = 128, KEPT_CONNECTIONS = 96 };

typedef enum { LINK_LISTENING, LINK_ANSWERING, LINK_CLOSING } LinkState;

typedef struct {
    struct {
        struct MHD_Connection *connection;
        LinkState state;
        unsigned long heard; /* the value of `events` when it last spoke */
    } links[MAX_CONNECTIONS];
    int count;
    unsigned long events;
} Connections;

/* libmicrohttpd calls this, with the Connections, when one opens or closes. */
void connections_note(void *context, struct MHD_Connection *connection, void **state,
                      enum MHD_ConnectionNotificationCode code);
void connections_mark(Connections *all, const struct MHD_Connection *connection, LinkState state);
/* Shuts those beyond KEPT_CONNECTIONS, but none that waits for its answer. */
void connections_make_room(Connections *all);

int connection_socket(struct MHD_Connection *connection);
