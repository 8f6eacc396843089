#include "cli/web/connections.h"

static int place_of(const Connections *all, const struct MHD_Connection *connection) {
    for (int i = 0; i < all->count; i++)
        if (all->links[i].connection == connection)
            return i;
    return -1;
}

void connections_note(void *context, struct MHD_Connection *connection, void **state,
                      enum MHD_ConnectionNotificationCode code) {
    (void)state;
    Connections *all = context;
    int place = place_of(all, connection);
    if (code == MHD_CONNECTION_NOTIFY_CLOSED && place >= 0) {
        all->links[place] = all->links[--all->count];
    } else if (code == MHD_CONNECTION_NOTIFY_STARTED && all->count < MAX_CONNECTIONS) {
        all->links[all->count].connection = connection;
        all->links[all->count].state = LINK_LISTENING;
        all->links[all->count++].heard = ++all->events;
    }
}

void connections_mark(Connections *all, const struct MHD_Connection *connection, LinkState state) {
    int place = place_of(all, connection);
    if (place < 0 || all->links[place].state == LINK_CLOSING)
        return;
    all->links[place].state = state;
    all->links[place].heard = ++all->events;
}

int connection_socket(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

/* -1 when all are being answered. */
static int longest_silent(const Connections *all) {
    int found = -1;
    for (int i = 0; i < all->count; i++)
        if (all->links[i].state == LINK_LISTENING &&
            (found < 0 || all->links[i].heard < all->links[found].heard))
            found = i;
    return found;
}

void connections_make_room(Connections *all) {
    int open = 0;
    for (int i = 0; i < all->count; i++)
        open += all->links[i].state != LINK_CLOSING;
    for (int silent; open > KEPT_CONNECTIONS && (silent = longest_silent(all)) >= 0; open--) {
        shutdown(connection_socket(all->links[silent].connection), SHUT_RDWR);
        all->links[silent].state = LINK_CLOSING;
    }
}
