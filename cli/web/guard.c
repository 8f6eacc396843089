#include "cli/web/guard.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/web/files/uploads.h"

enum { UNSPOKEN_PORT = 80 };

static const char *header(struct MHD_Connection *connection, const char *name) {
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* Any other name is a site whose address was pointed here (DNS rebinding). */
static bool is_own_host(Arena *arena, const char *host, int port) {
    static const char *const names[] = {"127.0.0.1", "localhost"};
    for (size_t i = 0; host && i < COUNT_OF(names); i++)
        if (strcasecmp(host, arena_printf(arena, "%s:%d", names[i], port)) == 0 ||
            (port == UNSPOKEN_PORT && strcasecmp(host, names[i]) == 0))
            return true;
    return false;
}

Route route_of(const char *url) {
    static const char *const urls[] = {"/answer", "/download", "/upload"};
    Route route = ROUTE_ANSWER;
    while (route < ROUTE_ASSET && strcmp(url, urls[route]) != 0)
        route++;
    return route;
}

Reply guard_too_large(Arena *arena, Route route) {
    if (route == ROUTE_UPLOAD)
        return reply_refusal(arena, MHD_HTTP_CONTENT_TOO_LARGE,
                             "the form takes files of up to %d MiB; give a larger one to the "
                             "command line",
                             MAX_UPLOAD_BYTES >> 20);
    return reply_refusal(arena, MHD_HTTP_CONTENT_TOO_LARGE,
                         "a configuration is limited to %d bytes", MAX_BODY_BYTES);
}

size_t guard_most_bytes(Route route) {
    return route == ROUTE_UPLOAD ? MAX_UPLOAD_BYTES : MAX_BODY_BYTES;
}

/* A browser sends these types to another site only with that site's leave, which is never given. */
static Reply guard_body(Arena *arena, struct MHD_Connection *connection, Route route) {
    const char *wanted = route == ROUTE_UPLOAD ? "application/octet-stream" : JSON_TYPE;
    const char *type = header(connection, MHD_HTTP_HEADER_CONTENT_TYPE);
    const char *length = header(connection, MHD_HTTP_HEADER_CONTENT_LENGTH);
    if (!type || strcasecmp(arena_text(arena, type, strcspn(type, "; ")), wanted) != 0)
        return reply_refusal(arena, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE,
                             "send it with Content-Type: %s", wanted);
    if (length && strtoull(length, NULL, 10) > guard_most_bytes(route))
        return guard_too_large(arena, route);
    return (Reply){0};
}

Reply guard_request(Arena *arena, struct MHD_Connection *connection, int port, const char *method,
                    Route route) {
    const char *host = header(connection, MHD_HTTP_HEADER_HOST);
    const char *origin = header(connection, MHD_HTTP_HEADER_ORIGIN);
    if (!is_own_host(arena, host, port))
        return reply_refusal(arena, MHD_HTTP_FORBIDDEN,
                             "the form answers only at http://127.0.0.1:%d/; give a tunnel the "
                             "same port at both ends",
                             port);
    if (origin && strcasecmp(origin, arena_printf(arena, "http://%s", host)) != 0)
        return reply_refusal(arena, MHD_HTTP_FORBIDDEN, "the form answers only its own page");
    bool asks = route != ROUTE_ASSET;
    bool reads = strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0;
    if (asks ? strcmp(method, "POST") != 0 : !reads)
        return reply_refusal(arena, MHD_HTTP_METHOD_NOT_ALLOWED,
                             "use POST for /answer, /download and /upload, and GET for all else");
    return asks ? guard_body(arena, connection, route) : (Reply){0};
}
