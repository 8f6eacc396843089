#include "cli/web/server.h"

#include <errno.h>
#include <math.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

#include "base/units.h"
#include "cli/web/guard.h"
#include "cli/web/simulation.h"

enum {
    MAX_SIMULATIONS = 4,
    MAX_CONNECTIONS = 64,
    CONNECTION_BYTES = 64 * 1024, /* holds the headers, with the cookies of all of localhost */
    PATIENCE_S = 10,              /* for a silent connection, and for a whole body to arrive */
    LONGEST_WAIT_MS = 60 * 1000,
};

typedef struct {
    Arena *arena;
    struct MHD_Connection *connection;
    double deadline_s; /* of the body, and then of the simulation */
    Text body;
    Question question;
    Child child;
    Reply reply;
} Request;

struct Server {
    Form form;
    struct MHD_Daemon *daemon;
    int port;
    double time_limit_s;
    int signal_fd;
    Request *simulating[MAX_SIMULATIONS]; /* their connections are suspended; NULL where free */
};

static double now_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* A refusal, or no reply yet when the simulation has started. */
static Reply start_simulation(Server *server, Request *request) {
    Arena *arena = request->arena;
    Complaints complaints;
    Error err;
    if (!question_read(arena, &server->form, text_chars(&request->body), &request->question,
                       &complaints))
        return reply_complaints(arena, MHD_HTTP_BAD_REQUEST, complaints);
    size_t slot = 0;
    while (slot < MAX_SIMULATIONS && server->simulating[slot])
        slot++;
    if (slot == MAX_SIMULATIONS)
        return reply_refusal(arena, MHD_HTTP_SERVICE_UNAVAILABLE,
                             "%d simulations are running already; try again when one has ended",
                             MAX_SIMULATIONS);
    if (!simulation_start(&request->question, &request->child, &err))
        return reply_refusal(arena, MHD_HTTP_INTERNAL_SERVER_ERROR, "%s", err.message);
    request->deadline_s = now_s() + server->time_limit_s;
    server->simulating[slot] = request;
    MHD_suspend_connection(request->connection);
    return (Reply){0};
}

/* A body of undeclared length is refused once it has all arrived; only so much of it is kept. */
static enum MHD_Result take_body(Request *request, const char *bytes, size_t *length) {
    if (request->body.length + *length > MAX_BODY_BYTES && !request->reply.status)
        request->reply = guard_too_large(request->arena);
    if (!request->reply.status)
        text_add_bytes(&request->body, bytes, *length);
    *length = 0;
    return now_s() < request->deadline_s ? MHD_YES : MHD_NO;
}

/* Called with the headers, with each part of the body, at its end, and again when resumed. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *bytes,
                                  size_t *length, void **state) {
    (void)version;
    Server *server = context;
    Request *request = *state;
    if (!request) {
        Arena *arena = arena_new();
        *state = request = ARENA_NEW(arena, Request);
        *request = (Request){.arena = arena,
                             .connection = connection,
                             .deadline_s = now_s() + PATIENCE_S,
                             .body = {.arena = arena},
                             .reply = guard_request(arena, connection, server->port, method, url)};
    } else if (*length > 0) {
        return take_body(request, bytes, length);
    } else if (!request->reply.status) {
        request->reply = strcmp(url, ANSWER_URL) == 0
                             ? start_simulation(server, request)
                             : reply_asset(request->arena, &server->form, url);
    }
    return request->reply.status ? reply_send(connection, request->reply) : MHD_YES;
}

static void on_request_end(void *context, struct MHD_Connection *connection, void **state,
                           enum MHD_RequestTerminationCode cause) {
    (void)context, (void)connection, (void)cause;
    const Request *request = *state;
    if (request)
        arena_free(request->arena);
    *state = NULL;
}

static void end_simulation(Request **slot, Reply reply) {
    (*slot)->reply = reply;
    MHD_resume_connection((*slot)->connection);
    *slot = NULL;
}

static void abandon_simulation(Request **slot, unsigned status, const char *reason) {
    child_abandon(&(*slot)->child);
    end_simulation(slot, reply_refusal((*slot)->arena, status, "%s", reason));
}

static void close_server(void *context) {
    Server *server = context;
    for (size_t i = 0; i < MAX_SIMULATIONS; i++)
        if (server->simulating[i])
            abandon_simulation(&server->simulating[i], MHD_HTTP_SERVICE_UNAVAILABLE,
                               "prerun ui was stopped; start it again");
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
        bind(fd, (struct sockaddr *)&address, length) == 0 && listen(fd, MAX_CONNECTIONS) == 0 &&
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

static int open_stop_signals(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    return sigprocmask(SIG_BLOCK, &signals, NULL) == 0 ? signalfd(-1, &signals, 0) : -1;
}

bool server_open(Arena *arena, int port, double time_limit_s, Server **out, Error *err) {
    Server *server = *out = ARENA_NEW(arena, Server);
    *server = (Server){.port = port, .time_limit_s = time_limit_s};
    if (!form_load(arena, &server->form, err))
        return false;
    int listener = listen_on_loopback(&server->port, err);
    if (listener < 0)
        return false;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, PATIENCE_S, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    server->daemon =
        MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request,
                         server, MHD_OPTION_ARRAY, options, MHD_OPTION_NOTIFY_COMPLETED,
                         on_request_end, NULL, MHD_OPTION_END);
    if (!server->daemon)
        return FAILED(err, "the web server cannot start: %s", strerror(errno));
    server->signal_fd = open_stop_signals();
    arena_defer(arena, close_server, server);
    return server->signal_fd >= 0 || FAILED(err, "cannot wait for signals: %s", strerror(errno));
}

int server_port(const Server *server) {
    return server->port;
}

/* Where each descriptor stands among those that the server waits for. */
enum {
    WATCH_SIGNALS,
    WATCH_DAEMON,
    WATCH_CHILDREN,
    WATCH_CLIENTS = WATCH_CHILDREN + MAX_SIMULATIONS,
    WATCH_COUNT = WATCH_CLIENTS + MAX_SIMULATIONS,
};

static int socket_of(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

/* libmicrohttpd does not watch a suspended connection, so a client that leaves is noticed here. */
static bool wait_for_events(const Server *server, struct pollfd watched[WATCH_COUNT], Error *err) {
    int daemon_fd = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    watched[WATCH_SIGNALS] = (struct pollfd){server->signal_fd, POLLIN, 0};
    watched[WATCH_DAEMON] = (struct pollfd){daemon_fd, POLLIN, 0};
    MHD_UNSIGNED_LONG_LONG daemon_ms = 0;
    double wait_ms = LONGEST_WAIT_MS;
    if (MHD_get_timeout(server->daemon, &daemon_ms) == MHD_YES)
        wait_ms = fmin(wait_ms, (double)daemon_ms);
    for (size_t i = 0; i < MAX_SIMULATIONS; i++) {
        const Request *request = server->simulating[i];
        watched[WATCH_CHILDREN + i] =
            (struct pollfd){request ? request->child.done_fd : -1, POLLIN, 0};
        watched[WATCH_CLIENTS + i] =
            (struct pollfd){request ? socket_of(request->connection) : -1, POLLRDHUP, 0};
        if (request)
            wait_ms = fmin(wait_ms, 1e3 * (request->deadline_s - now_s()));
    }
    return poll(watched, WATCH_COUNT, (int)ceil(fmax(wait_ms, 0))) >= 0 || errno == EINTR ||
           FAILED(err, "the web server cannot wait for requests: %s", strerror(errno));
}

static void settle_simulation(const Server *server, Request **slot, bool ended, bool client_left) {
    Request *request = *slot;
    Arena *arena = request->arena;
    if (ended)
        end_simulation(slot, simulation_finish(arena, &request->question, &request->child));
    else if (client_left)
        abandon_simulation(slot, MHD_HTTP_BAD_REQUEST, "the connection was closed too early");
    else if (now_s() >= request->deadline_s)
        abandon_simulation(
            slot, MHD_HTTP_GATEWAY_TIMEOUT,
            arena_printf(arena,
                         "the simulation was stopped at the limit of %s; ask for less, or start "
                         "prerun ui with a longer --time-limit",
                         quantity_text(arena, QUANTITY_DURATION, server->time_limit_s)));
}

bool server_run(Server *server, Error *err) {
    struct pollfd watched[WATCH_COUNT];
    while (wait_for_events(server, watched, err)) {
        if (watched[WATCH_SIGNALS].revents)
            return true;
        for (size_t i = 0; i < MAX_SIMULATIONS; i++)
            if (server->simulating[i])
                settle_simulation(server, &server->simulating[i],
                                  watched[WATCH_CHILDREN + i].revents != 0,
                                  watched[WATCH_CLIENTS + i].revents != 0);
        if (MHD_run(server->daemon) != MHD_YES)
            return FAILED(err, "the web server failed");
    }
    return false;
}
