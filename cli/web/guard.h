/* Which requests are let in. Any site that the user visits can make their browser call 127.0.0.1,
 * so listening there alone is not enough. */
#pragma once

#include "cli/web/reply.h"

enum { MAX_BODY_BYTES = 64 * 1024 };

typedef enum { ROUTE_ANSWER, ROUTE_DOWNLOAD, ROUTE_UPLOAD, ROUTE_ASSET } Route;
Route route_of(const char *url);

/* Judges a request by its headers: a refusal, or a Reply with no status for one that may go on. */
Reply guard_request(Arena *arena, struct MHD_Connection *connection, int port, const char *method,
                    Route route);

size_t guard_most_bytes(Route route);
Reply guard_too_large(Arena *arena, Route route);
