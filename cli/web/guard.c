#include "cli/web/guard.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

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

Reply guard_too_large(Arena *arena) {
    return reply_refusal(arena, MHD_HTTP_CONTENT_TOO_LARGE,
                         "a configuration is limited to %d bytes", MAX_BODY_BYTES);
}

/* A browser sends JSON to another site only with that site's leave, which is never given. */
static Reply guard_body(Arena *arena, struct MHD_Connection *connection) {
    const char *type = header(connection, MHD_HTTP_HEADER_CONTENT_TYPE);
    const char *length = header(connection, MHD_HTTP_HEADER_CONTENT_LENGTH);
    if (!type || strcasecmp(arena_text(arena, type, strcspn(type, "; ")), JSON_TYPE) != 0)
        return reply_refusal(arena, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE,
                             "send the configuration with Content-Type: " JSON_TYPE);
    if (length && strtoull(length, NULL, 10) > MAX_BODY_BYTES)
        return guard_too_large(arena);
    return (Reply){0};
}

Reply guard_request(Arena *arena, struct MHD_Connection *connection, int port, const char *method,
                    const char *url) {
    const char *host = header(connection, MHD_HTTP_HEADER_HOST);
    const char *origin = header(connection, MHD_HTTP_HEADER_ORIGIN);
    if (!is_own_host(arena, host, port))
        return reply_refusal(arena, MHD_HTTP_FORBIDDEN,
                             "the form answers only at http://127.0.0.1:%d/; give a tunnel the "
                             "same port at both ends",
                             port);
    if (origin && strcasecmp(origin, arena_printf(arena, "http://%s", host)) != 0)
        return reply_refusal(arena, MHD_HTTP_FORBIDDEN, "the form answers only its own page");
    bool asks = strcmp(url, ANSWER_URL) == 0;
    bool reads = strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0;
    if (asks ? strcmp(method, "POST") != 0 : !reads)
        return reply_refusal(arena, MHD_HTTP_METHOD_NOT_ALLOWED,
                             "use POST for " ANSWER_URL ", and GET for all else");
    return asks ? guard_body(arena, connection) : (Reply){0};
}
