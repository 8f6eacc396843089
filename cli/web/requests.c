#include "cli/web/requests.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "cli/web/errand.h"
#include "cli/web/files/recognise.h"
#include "cli/web/guard.h"
#include "cli/web/question/answer.h"

#define LINES_TYPE "application/x-ndjson"

enum { UPLOAD_PATIENCE_S = 600 };
enum { WATCH_CHILD, WATCH_NEWS, WATCH_CLIENT };

struct Request {
    Arena *arena;
    struct MHD_Connection *connection;
    Route route;
    double deadline_s; /* of the body, and then of the errand */
    size_t received_bytes;
    Text body;
    Upload *upload; /* until it is kept */
    Errand errand;
    Request **seat; /* while the errand runs */
    bool is_suspended;
    bool streams; /* the client takes the errand's news, and then the reply, as lines */
    Text lines;
    Reply reply;
};

static const char *given(const Request *request, enum MHD_ValueKind kind, const char *name) {
    const char *value = MHD_lookup_connection_value(request->connection, kind, name);
    return value ? value : "";
}

static Reply refusal_for(Arena *arena, const Error *err) {
    unsigned status =
        err->status == STATUS_BAD_INPUT ? MHD_HTTP_BAD_REQUEST : MHD_HTTP_INTERNAL_SERVER_ERROR;
    return reply_refusal(arena, status, "%s", err->message);
}

static bool start_errand(Desk *desk, Request *request, Error *err) {
    if (request->route == ROUTE_UPLOAD)
        return errand_start(file_recognise, &(Dropped){&desk->form, request->upload},
                            request->upload->folder, &request->errand, err);
    Question question;
    const char *folder;
    if (!question_read(request->arena, &desk->form, desk->uploads, text_chars(&request->body),
                       &question, err) ||
        !uploads_lay_out(desk->uploads, request->arena, question.files, &folder, err))
        return false;
    if (request->route == ROUTE_ANSWER)
        return errand_start(question_answer, &question, folder, &request->errand, err);
    Download download = {&question, given(request, MHD_GET_ARGUMENT_KIND, "what"),
                         given(request, MHD_GET_ARGUMENT_KIND, "gpus")};
    return errand_start(question_download, &download, folder, &request->errand, err);
}

/* A refusal, or no reply yet when the errand has started. */
static Reply take_seat(Desk *desk, Request *request) {
    size_t seat = 0;
    Error err;
    while (seat < MAX_ERRANDS && desk->waiting[seat])
        seat++;
    if (seat == MAX_ERRANDS)
        return reply_refusal(request->arena, MHD_HTTP_SERVICE_UNAVAILABLE,
                             "%d simulations are running already; try again when one has ended",
                             MAX_ERRANDS);
    if (!start_errand(desk, request, &err))
        return refusal_for(request->arena, &err);
    request->deadline_s = clock_now_s() + desk->time_limit_s;
    request->seat = &desk->waiting[seat];
    *request->seat = request;
    connections_mark(&desk->connections, request->connection, LINK_ANSWERING);
    return (Reply){0};
}

static void suspend(Request *request) {
    request->is_suspended = true;
    MHD_suspend_connection(request->connection);
}

static void resume(Request *request) {
    if (request->is_suspended)
        MHD_resume_connection(request->connection);
    request->is_suspended = false;
}

static ssize_t read_lines(void *context, uint64_t sent, char *to, size_t room) {
    Request *request = context;
    size_t length = request->lines.length - sent < room ? request->lines.length - sent : room;
    if (length == 0 && !request->seat)
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (length == 0)
        suspend(request);
    else
        memcpy(to, request->lines.chars + sent, length);
    return (ssize_t)length;
}

static Request *begin(Desk *desk, struct MHD_Connection *connection, const char *url,
                      const char *method) {
    Arena *arena = arena_new();
    Request *request = ARENA_NEW(arena, Request);
    Route route = route_of(url);
    Error err;
    *request = (Request){.arena = arena,
                         .connection = connection,
                         .route = route,
                         .deadline_s = clock_now_s() +
                                       (route == ROUTE_UPLOAD ? UPLOAD_PATIENCE_S : PATIENCE_S),
                         .body = {.arena = arena},
                         .lines = {.arena = arena},
                         .reply = guard_request(arena, connection, desk->port, method, route)};
    request->streams = strstr(given(request, MHD_HEADER_KIND, MHD_HTTP_HEADER_ACCEPT), LINES_TYPE);
    if (route == ROUTE_UPLOAD && !request->reply.status &&
        !upload_begin(desk->uploads, given(request, MHD_GET_ARGUMENT_KIND, "name"),
                      &request->upload, &err))
        request->reply = refusal_for(arena, &err);
    return request;
}

/* A body of undeclared length is refused once it has all arrived; only so much of it is kept. */
static void take_body(Desk *desk, Request *request, const char *bytes, size_t length) {
    Error err;
    request->received_bytes += length;
    if (request->reply.status)
        return;
    if (request->received_bytes > guard_most_bytes(request->route))
        request->reply = guard_too_large(request->arena, request->route);
    else if (!request->upload)
        text_add_bytes(&request->body, bytes, length);
    else if (!upload_add(desk->uploads, request->upload, bytes, length, &err))
        request->reply = refusal_for(request->arena, &err);
}

/* Called with the headers, with each part of the body, at its end, and again when resumed. */
enum MHD_Result request_take(void *context, struct MHD_Connection *connection, const char *url,
                             const char *method, const char *version, const char *bytes,
                             size_t *length, void **state) {
    (void)version;
    Desk *desk = context;
    Request *request = *state;
    connections_mark(&desk->connections, connection, LINK_LISTENING);
    if (!request) {
        *state = request = begin(desk, connection, url, method);
        return request->reply.status ? reply_send(connection, request->reply) : MHD_YES;
    }
    if (*length > 0) {
        take_body(desk, request, bytes, *length);
        *length = 0;
        return clock_now_s() < request->deadline_s ? MHD_YES : MHD_NO;
    }
    if (!request->reply.status)
        request->reply = request->route == ROUTE_ASSET
                             ? reply_asset(request->arena, &desk->form, url)
                             : take_seat(desk, request);
    if (request->reply.status)
        return reply_send(connection, request->reply);
    if (request->streams)
        return reply_stream(connection, LINES_TYPE, read_lines, request);
    suspend(request);
    return MHD_YES;
}

static void leave_seat(Request *request, Reply reply) {
    *request->seat = NULL;
    request->seat = NULL;
    request->reply = reply;
    if (request->streams)
        text_printf(&request->lines, "\n{\"status\":%u,\"reply\":%s}\n", reply.status, reply.body);
    resume(request);
}

static void abandon(Request *request, unsigned status, const char *reason) {
    errand_abandon(&request->errand);
    leave_seat(request, reply_refusal(request->arena, status, "%s", reason));
}

static void abandon_as_left(Request *request) {
    abandon(request, MHD_HTTP_BAD_REQUEST, "the connection was closed too early");
}

void request_end(void *context, struct MHD_Connection *connection, void **state,
                 enum MHD_RequestTerminationCode cause) {
    (void)cause;
    Desk *desk = context;
    Request *request = *state;
    *state = NULL;
    connections_mark(&desk->connections, connection, LINK_LISTENING);
    if (!request)
        return;
    if (request->seat)
        abandon_as_left(request);
    if (request->upload)
        upload_drop(desk->uploads, request->upload);
    arena_free(request->arena);
}

/* libmicrohttpd does not watch a suspended connection, so a client that leaves is noticed here. */
double desk_watch(const Desk *desk, struct pollfd watched[DESK_WATCHES]) {
    double left_s = INFINITY;
    for (size_t i = 0; i < MAX_ERRANDS; i++, watched += WATCHES_OF_AN_ERRAND) {
        const Request *request = desk->waiting[i];
        watched[WATCH_CHILD] =
            (struct pollfd){request ? request->errand.child.done_fd : -1, POLLIN, 0};
        watched[WATCH_NEWS] = (struct pollfd){request ? request->errand.news_fd : -1, POLLIN, 0};
        watched[WATCH_CLIENT] =
            (struct pollfd){request ? connection_socket(request->connection) : -1, POLLRDHUP, 0};
        if (request)
            left_s = fmin(left_s, request->deadline_s - clock_now_s());
    }
    return left_s;
}

static void finish(Desk *desk, Request *request) {
    Reply reply = errand_finish(request->arena, &request->errand);
    if (request->upload && reply.status == MHD_HTTP_OK) {
        upload_keep(desk->uploads, request->upload, reply.body);
        request->upload = NULL;
    }
    leave_seat(request, reply);
}

static void attend(Desk *desk, Request *request, const struct pollfd *watched) {
    Arena *arena = request->arena;
    if (watched[WATCH_NEWS].revents) {
        errand_take_news(&request->errand, &request->lines);
        if (request->streams)
            resume(request);
    }
    if (watched[WATCH_CHILD].revents)
        finish(desk, request);
    else if (watched[WATCH_CLIENT].revents)
        abandon_as_left(request);
    else if (clock_now_s() >= request->deadline_s)
        abandon(request, MHD_HTTP_GATEWAY_TIMEOUT,
                arena_printf(arena,
                             "the simulation was stopped at the limit of %s; ask for less, or "
                             "start prerun ui with a longer --time-limit",
                             quantity_text(arena, QUANTITY_DURATION, desk->time_limit_s)));
}

void desk_attend(Desk *desk, const struct pollfd watched[DESK_WATCHES]) {
    for (size_t i = 0; i < MAX_ERRANDS; i++)
        if (desk->waiting[i])
            attend(desk, desk->waiting[i], watched + i * WATCHES_OF_AN_ERRAND);
}

void desk_close(Desk *desk) {
    for (size_t i = 0; i < MAX_ERRANDS; i++)
        if (desk->waiting[i])
            abandon(desk->waiting[i], MHD_HTTP_SERVICE_UNAVAILABLE,
                    "prerun ui was stopped; start it again");
}
