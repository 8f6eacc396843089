/* The web form's server, on 127.0.0.1. It has one thread, so that it can fork safely, and never
 * simulates: a child that fails, overruns or loses its client ends alone. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

typedef struct Server Server;

/* Listens on `port`, or on a free one for 0, until the arena is freed. */
bool server_open(Arena *arena, int port, double time_limit_s, Server **out, Error *err);
int server_port(const Server *server);

/* Serves until a signal asks it to end. */
bool server_run(Server *server, Error *err);
