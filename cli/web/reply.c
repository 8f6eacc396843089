#include "cli/web/reply.h"

#include <string.h>

#include "base/embedded.h"

static const struct {
    const char *name, *value;
} fixed_headers[] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "same-origin"},
    {"Cache-Control", "no-store"},
};

static const struct {
    const char *ending, *type;
} asset_types[] = {
    {".html", "text/html; charset=utf-8"},
    {".css", "text/css; charset=utf-8"},
    {".js", "text/javascript; charset=utf-8"},
    {".svg", "image/svg+xml"},
};

Reply reply_refusal(Arena *arena, unsigned status, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *message = arena_vprintf(arena, format, args);
    va_end(args);
    cJSON *body = json_new_object(arena);
    cJSON *error = json_append_object(cJSON_AddArrayToObject(body, "errors"));
    cJSON_AddNullToObject(error, "field");
    json_add_text(error, "message", "%s", text_as_utf8(arena, message));
    return (Reply){status, JSON_TYPE, json_print(arena, body, false)};
}

Reply reply_asset(Arena *arena, const Form *form, const char *url) {
    if (strcmp(url, "/catalog") == 0)
        return (Reply){MHD_HTTP_OK, JSON_TYPE, form->catalog};
    const char *name = strcmp(url, "/") == 0 ? "/index.html" : url;
    const char *folder = strcmp(name, "/report.css") == 0 ? "reports" : "cli";
    const char *text = embedded_text(arena_printf(arena, "%s/assets%s", folder, name));
    for (size_t i = 0; text && i < COUNT_OF(asset_types); i++)
        if (text_ends_with(name, asset_types[i].ending))
            return (Reply){MHD_HTTP_OK, asset_types[i].type, text};
    return reply_refusal(arena, MHD_HTTP_NOT_FOUND, "there is no such page; the form is at /");
}

static enum MHD_Result queue(struct MHD_Connection *connection, unsigned status, const char *type,
                             struct MHD_Response *response) {
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    for (size_t i = 0; i < COUNT_OF(fixed_headers); i++)
        MHD_add_response_header(response, fixed_headers[i].name, fixed_headers[i].value);
    enum MHD_Result queued = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return queued;
}

enum MHD_Result reply_send(struct MHD_Connection *connection, Reply reply) {
    return queue(connection, reply.status, reply.type,
                 MHD_create_response_from_buffer(strlen(reply.body), (void *)reply.body,
                                                 MHD_RESPMEM_MUST_COPY));
}

enum MHD_Result reply_stream(struct MHD_Connection *connection, const char *type,
                             MHD_ContentReaderCallback read, void *context) {
    enum { BLOCK_BYTES = 16 * 1024 };
    return queue(
        connection, MHD_HTTP_OK, type,
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES, read, context, NULL));
}
