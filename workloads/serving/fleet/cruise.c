#include "workloads/serving/fleet/cruise.h"

#include <math.h>
#include <string.h>

static void put(Cruise *cruise, size_t place, Cruiser cruiser) {
    cruise->heap.items[place] = cruiser;
    cruiser.request->cruise_place = (int)place + 1;
}

/* Fills the hole at `place`. */
static void sift(Cruise *cruise, size_t place, Cruiser cruiser) {
    const Cruiser *heap = cruise->heap.items;
    for (; place > 0 && cruiser.ends_at < heap[(place - 1) / 2].ends_at; place = (place - 1) / 2)
        put(cruise, place, heap[(place - 1) / 2]);
    for (size_t child; (child = 2 * place + 1) < cruise->heap.count; place = child) {
        child += child + 1 < cruise->heap.count && heap[child + 1].ends_at < heap[child].ends_at;
        if (heap[child].ends_at >= cruiser.ends_at)
            break;
        put(cruise, place, heap[child]);
    }
    put(cruise, place, cruiser);
}

static void add_to_sums(Cruise *cruise, Cruiser cruiser, double sign) {
    const Request *request = cruiser.request;
    cruise->inverse_outputs += sign / request->output_tokens;
    cruise->parts[cruiser.within_window].count += sign;
    cruise->parts[cruiser.within_window].tokens +=
        sign * (request->prompt_tokens + request->generated - cruiser.joined_at);
}

bool cruise_join(Cruise *cruise, Request *request) {
    const Pool *pool = cruise->pool;
    double window = pool->memory->window;
    double most_tokens = (double)request->prompt_tokens + request->output_tokens +
                         pool->workload->software.page_tokens;
    Cruiser cruiser = {request, cruise->clock,
                       cruise->clock + request->output_tokens - request->generated,
                       .within_window = most_tokens <= window};
    if (!cruiser.within_window && request->prompt_tokens + request->generated < window)
        return false;
    cruise->last_token_s = request->last_token_s;
    add_to_sums(cruise, cruiser, +1);
    *LIST_PUSH(pool->arena, &cruise->heap) = cruiser;
    sift(cruise, cruise->heap.count - 1, cruiser);
    return true;
}

void cruise_leave(Cruise *cruise, Request *request) {
    size_t place = (size_t)request->cruise_place - 1;
    Cruiser cruiser = cruise->heap.items[place];
    double tokens = cruise->clock - cruiser.joined_at;
    add_to_sums(cruise, cruiser, -1);
    request->generated += tokens;
    request->held_bytes += tokens * cache_token_bytes(cruise->cache, cruiser.within_window);
    request->last_token_s = cruise->last_token_s;
    request->cruise_place = 0;
    if (place < --cruise->heap.count)
        sift(cruise, place, cruise->heap.items[cruise->heap.count]);
    if (cruise->heap.count == 0) { /* sheds what rounding has left */
        cruise->clock = cruise->inverse_outputs = 0;
        memset(cruise->parts, 0, sizeof cruise->parts);
    }
}

Request *cruise_first(const Cruise *cruise) {
    return cruise->heap.count > 0 ? cruise->heap.items->request : NULL;
}

double cruise_fewest_left(const Cruise *cruise) {
    return cruise->heap.count > 0 ? cruise->heap.items->ends_at - cruise->clock : INFINITY;
}

Batch cruise_batch(const Cruise *cruise) {
    double past = cruise->parts[false].count;
    double within_tokens = cruise->parts[true].tokens + cruise->parts[true].count * cruise->clock;
    return (Batch){.decoders = (double)cruise->heap.count,
                   .context_tokens =
                       within_tokens + cruise->parts[false].tokens + past * cruise->clock,
                   .window_tokens = within_tokens + past * cruise->pool->memory->window};
}

void cruise_advance(Cruise *cruise, double tokens, double now_s) {
    cruise->clock += tokens;
    cruise->last_token_s = now_s;
    for (int within = 0; within < 2; within++)
        cache_reserve(cruise->cache, tokens * cruise->parts[within].count *
                                         cache_token_bytes(cruise->cache, within));
}
