#include "cli/web/server.h"

#include <errno.h>
#include <math.h>
#include <netinet/in.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/child.h"
#include "cli/web/requests.h"

enum {
    CONNECTION_BYTES = 64 * 1024, /* holds the headers, with the cookies of all of localhost */
    LONGEST_WAIT_MS = 60 * 1000,
};

struct Server {
    Desk desk;
    struct MHD_Daemon *daemon;
    int signal_fd;
};

static void close_server(void *context) {
    Server *server = context;
    desk_close(&server->desk);
    MHD_run(server->daemon);
    MHD_stop_daemon(server->daemon);
    close(server->signal_fd);
}

/* Returns the socket, or -1. */
static int listen_on_loopback(int *port, Error *err) {
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)*port),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, (struct sockaddr *)&address, length) == 0 && listen(fd, SOMAXCONN) == 0 &&
        getsockname(fd, (struct sockaddr *)&address, &length) == 0) {
        *port = ntohs(address.sin_port);
        return fd;
    }
    error_write(err, STATUS_FAILED, NULL, "--port",
                "cannot listen on 127.0.0.1:%d: %s; name another port, or 0 for any free one",
                *port, strerror(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}

bool server_open(Arena *arena, int port, double time_limit_s, Server **out, Error *err) {
    Server *server = *out = ARENA_NEW(arena, Server);
    Desk *desk = &server->desk;
    desk->port = port;
    desk->time_limit_s = time_limit_s;
    if (!form_load(arena, &desk->form, err) || !uploads_open(arena, &desk->uploads, err))
        return false;
    int listener = listen_on_loopback(&desk->port, err);
    if (listener < 0)
        return false;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, PATIENCE_S, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    server->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, request_take, desk,
        MHD_OPTION_ARRAY, options, MHD_OPTION_NOTIFY_COMPLETED, request_end, desk,
        MHD_OPTION_NOTIFY_CONNECTION, connections_note, &desk->connections, MHD_OPTION_END);
    if (!server->daemon)
        return FAILED(err, "the web server cannot start: %s", strerror(errno));
    sigset_t endings = signals_hold(NULL);
    sigaddset(&endings, SIGINT); /* which a shell ignores for what it starts in the background */
    sigprocmask(SIG_BLOCK, &endings, NULL);
    server->signal_fd = signalfd(-1, &endings, 0);
    arena_defer(arena, close_server, server);
    return server->signal_fd >= 0 || FAILED(err, "cannot wait for signals: %s", strerror(errno));
}

int server_port(const Server *server) {
    return server->desk.port;
}

/* Where each descriptor stands among those that the server waits for. */
enum { WATCH_SIGNALS, WATCH_DAEMON, WATCH_DESK, WATCH_COUNT = WATCH_DESK + DESK_WATCHES };

static bool wait_for_events(const Server *server, struct pollfd watched[WATCH_COUNT], Error *err) {
    int daemon_fd = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    watched[WATCH_SIGNALS] = (struct pollfd){server->signal_fd, POLLIN, 0};
    watched[WATCH_DAEMON] = (struct pollfd){daemon_fd, POLLIN, 0};
    MHD_UNSIGNED_LONG_LONG daemon_ms = 0;
    double wait_ms = fmin(LONGEST_WAIT_MS, 1e3 * desk_watch(&server->desk, watched + WATCH_DESK));
    if (MHD_get_timeout(server->daemon, &daemon_ms) == MHD_YES)
        wait_ms = fmin(wait_ms, (double)daemon_ms);
    return poll(watched, WATCH_COUNT, (int)ceil(fmax(wait_ms, 0))) >= 0 || errno == EINTR ||
           FAILED(err, "the web server cannot wait for requests: %s", strerror(errno));
}

bool server_run(Server *server, Error *err) {
    struct pollfd watched[WATCH_COUNT];
    while (wait_for_events(server, watched, err)) {
        if (watched[WATCH_SIGNALS].revents)
            return true;
        desk_attend(&server->desk, watched + WATCH_DESK);
        /* The daemon listens again only at the start of a run that finds it below its limit. */
        bool was_full;
        do {
            was_full = server->desk.connections.count == MAX_CONNECTIONS;
            if (MHD_run(server->daemon) != MHD_YES)
                return FAILED(err, "the web server failed");
        } while (was_full && server->desk.connections.count < MAX_CONNECTIONS);
        connections_make_room(&server->desk.connections);
    }
    return false;
}
