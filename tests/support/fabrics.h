/* Fabrics and routes for tests, from a platform's JSON text. */
#pragma once

#include "platforms/router.h"

/* Single quotes in the text stand for double ones. */
bool try_fabric(Arena *arena, const char *platform, int gpus, Fabric *out, Error *err);
/* The same; fails the test when the fabric cannot be built. */
const Fabric *must_build(Arena *arena, const char *platform, int gpus);

int count_vertices(const Fabric *fabric, VertexKind kind);

/* Adds one stream between two GPUs' own NICs. */
bool add_stream(Router *router, int from_gpu, int to_gpu, LinkLoads *loads);
/* The rate that every stream gets when all move in step. */
double stream_bytes_per_s(const Router *router, const LinkLoads *loads);
double streams_on_tier(const Router *router, const LinkLoads *loads, Tier tier);
