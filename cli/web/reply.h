/* What the server sends back, and the headers that keep the page to itself. */
#pragma once

#include <microhttpd.h>

#include "cli/web/form.h"

#define JSON_TYPE "application/json"

typedef struct {
    unsigned status; /* of HTTP; 0 while there is no reply yet */
    const char *type;
    const char *body;
} Reply;

/* {"errors": [{"field": null, "message"}]} */
Reply reply_refusal(Arena *arena, unsigned status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The page, one of its compiled-in files, or the form's catalog. */
Reply reply_asset(Arena *arena, const Form *form, const char *url);

enum MHD_Result reply_send(struct MHD_Connection *connection, Reply reply);
/* A body of unknown length, which `read` gives as it comes. */
enum MHD_Result reply_stream(struct MHD_Connection *connection, const char *type,
                             MHD_ContentReaderCallback read, void *context);
