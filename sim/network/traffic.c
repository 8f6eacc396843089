#include "sim/network/traffic.h"

#include <math.h>
#include <string.h>

#include "sim/network/epochs.h"

/* Groups that move as one flow. */
typedef struct {
    const Convoy *convoy;
    LIST(Route) routes;
} Lane;

typedef struct {
    CollectivePlan plan;
    Path *path;
} LanePlan;

/* A collective that a channel has planned lately. */
typedef struct {
    CollectiveKind kind;
    Algorithm algorithm;
    double bytes;
    double private_s;
    LanePlan *lanes;
} Quote;

/* More than the sizes that one step sends on a channel, or each would push out the next. */
enum { QUOTES_KEPT = 16 };

typedef struct Transfer Transfer;

struct Channel {
    Traffic *traffic;
    const PlacedJob *job;
    PlacedGroups groups;
    bool in_step, owns_nodes;
    Lane *lanes; /* NULL until first used */
    int lane_count;
    int epoch;                  /* that its routes and quotes are of */
    size_t quote_count;         /* ever made in that epoch */
    Transfer **spare_transfers; /* shared by the channels with as many lanes */
    Quote quotes[QUOTES_KEPT];
};

/* One collective under way: in each lane, a latency, a flow, and the wait of its last byte. */
typedef enum { LEG_STARTING, LEG_MOVING, LEG_STALLED, LEG_ARRIVING, LEG_DONE } LegState;

typedef struct {
    Event event;
    Flow *flow;
    Transfer *transfer;
    LegState state;
    LanePlan lane;
    double bytes;          /* of each stream, still to move when the flow next starts */
    double queued_s;       /* as the scenario states it */
    double acknowledged_s; /* the latency of a bare write, which comes after its bytes have left */
} Leg;

struct Transfer {
    Channel *channel;
    Transfer *next, **link; /* among those under way, or the spares */
    CollectiveKind kind;
    Cause cause;
    int legs_left;
    double fair_end_s; /* the latest end of a leg, less what the transport has cost that leg */
    Event *done;
    Leg legs[];
};

/* The arguments of traffic_count_private, and the time of the call. */
typedef struct {
    Channel *channel;
    Collective collective;
    Cause cause;
    double times, since_s, end_s;
} Booking;

/* A booking follows four pointers to memory that is seldom cached. In a batch those waits overlap.
 * It is small enough that a channel still has the quotes. */
enum { BOOKINGS_BATCHED = QUOTES_KEPT / 2 };

struct Traffic {
    Arena *arena;
    Events *events;
    const Setup *setup;
    OnPort on_port;
    void *port_context;
    Epochs *epochs;
    Event fault_change;
    const Epoch *epoch;
    Transfer *transfers;      /* under way */
    Map spares_by_lane_count; /* few transfers move at once, and those stay in the cache */
    LanePlan last_started;
    Booking bookings[BOOKINGS_BATCHED];
    int booking_count;
    double lost_s[CAUSE_COUNT][DELAY_COUNT];
};

Channel *channel_new(Traffic *traffic, const PlacedJob *job, const Group *groups, int count,
                     bool in_step) {
    Channel *channel = ARENA_NEW(traffic->arena, Channel);
    const LinkModels *links = &traffic->setup->fabric->platform->links;
    bool paired_nics = job->job->paired_nics && !links->ideal && !links->bare;
    *channel = (Channel){traffic, job, {groups, count, job->gpus, paired_nics}, .in_step = in_step};
    return channel;
}

void channel_prefetch(const Channel *channel) {
    prefetch(channel, offsetof(Channel, quotes) + 3 * sizeof(Quote));
}

void channel_own_nodes(Channel *channel) {
    channel->owns_nodes = true;
}

/* Groups of one shape on an even fabric keep pace with each other, so they share a lane. */
static void open_lanes(Channel *channel) {
    Traffic *traffic = channel->traffic;
    Convoys convoys =
        convoys_form(traffic->arena, traffic->epoch->lasting_router, &traffic->setup->tuning,
                     &channel->groups, channel->in_step || traffic_is_even(traffic));
    channel->lanes = ARENA_ARRAY(traffic->arena, Lane, convoys.count);
    channel->lane_count = (int)convoys.count;
    for (size_t i = 0; i < convoys.count; i++)
        channel->lanes[i].convoy = &convoys.items[i];
    channel->spare_transfers = map_get(&traffic->spares_by_lane_count, convoys.count);
    if (!channel->spare_transfers) {
        channel->spare_transfers = ARENA_NEW(traffic->arena, Transfer *);
        map_put(&traffic->spares_by_lane_count, traffic->arena, convoys.count,
                channel->spare_transfers);
    }
}

static void catch_up(Channel *channel) {
    if (!channel->lanes)
        open_lanes(channel);
    if (channel->epoch == channel->traffic->epoch->number)
        return;
    channel->epoch = channel->traffic->epoch->number;
    channel->quote_count = 0;
    for (int i = 0; i < channel->lane_count; i++)
        channel->lanes[i].routes.count = 0;
}

static int rank_on(const PlacedJob *job, int gpu) {
    for (int rank = 0; rank < job->job->rank_count; rank++)
        if (job->gpus[rank] == gpu)
            return rank;
    return -1;
}

static void report_cut(const Channel *channel, CollectiveKind kind, const int cut_gpus[2]) {
    const Traffic *traffic = channel->traffic;
    const Vertex *vertices = traffic->setup->fabric->vertices.items;
    Error err;
    error_write(
        &err, STATUS_CANNOT_RUN, NULL, NULL,
        "the fabric is cut: no path leads from rank %d (%s) to rank %d (%s), for the %s of job "
        "\"%s\". %s",
        rank_on(channel->job, cut_gpus[0]), vertices[cut_gpus[0]].name,
        rank_on(channel->job, cut_gpus[1]), vertices[cut_gpus[1]].name, collective_names[kind],
        channel->job->job->name,
        traffic->epoch->has_faults
            ? "Cut fewer cables, leave them a capacity above 0, or give the fault a duration"
            : "Use fewer GPUs, or add the missing cables or routes to the platform's file");
    events_fail(traffic->events, &err);
}

/* NULL while faults leave no path; a failure when they never will. */
static Path *lane_path(Channel *channel, Lane *lane, CollectiveKind kind, int pattern) {
    catch_up(channel);
    for (size_t i = 0; i < lane->routes.count; i++) {
        const Route *known = &lane->routes.items[i];
        if (convoy_route_number(known->kind, known->pattern) == convoy_route_number(kind, pattern))
            return known->path;
    }
    Traffic *traffic = channel->traffic;
    Route route = {.kind = kind, .pattern = pattern};
    int cut_gpus[2];
    if (!epochs_route(traffic->epochs, lane->convoy, &route, cut_gpus))
        report_cut(channel, kind, cut_gpus);
    if (route.path && channel->job != &traffic->setup->main)
        route.path->neighbour = channel->job->job->name;
    *LIST_PUSH(traffic->arena, &lane->routes) = route;
    return route.path;
}

/* The most that software lets the ranks offer. Where it can fill its links, senders
 * that outrun their receiver fill the switches. */
static double rate_offered(const LanePlan *lane) {
    if (lane->plan.link_share >= 1)
        return lane->plan.max_stream_bytes_per_s;
    return lesser(lane->plan.max_stream_bytes_per_s,
                  lane->plan.link_share * lane->path->group_bytes_per_s);
}

static double rate_alone(const LanePlan *lane) {
    return lesser(rate_offered(lane), lane->path->bytes_per_s);
}

/* Across nodes, it must meet no other lane and overfill no link, or the transport has a say. */
static bool keeps_to_itself(const Channel *channel, const LanePlan *lane) {
    return lane->path &&
           (lane->path->ports_only || (channel->owns_nodes && channel->lane_count == 1 &&
                                       rate_offered(lane) <= lane->path->bytes_per_s));
}

static bool fill_quote(Channel *channel, Quote *quote) {
    bool is_private = !channel->traffic->epoch->ports_change;
    for (int i = 0; i < channel->lane_count; i++) {
        LanePlan *lane = &quote->lanes[i];
        Error err;
        if (!collective_plan(channel->lanes[i].convoy->first, quote->kind, quote->bytes,
                             quote->algorithm, &lane->plan, &err)) {
            events_fail(channel->traffic->events, &err);
            return false;
        }
        lane->path = lane_path(channel, &channel->lanes[i], quote->kind, lane->plan.pattern);
        is_private &= keeps_to_itself(channel, lane);
        bool moves = is_private && lane->plan.stream_bytes > 0;
        double moving_s = moves ? lane->plan.stream_bytes / rate_alone(lane) : 0;
        quote->private_s = greater(quote->private_s, lane->plan.latency_s + moving_s);
    }
    if (!is_private)
        quote->private_s = -1;
    return true;
}

/* NULL unless the channel remembers it. */
static const Quote *known_quote(Channel *channel, const Collective *collective) {
    catch_up(channel);
    for (size_t i = 0; i < channel->quote_count && i < QUOTES_KEPT; i++) {
        const Quote *quote = &channel->quotes[i];
        if (quote->bytes == collective->bytes && quote->kind == collective->kind &&
            quote->algorithm == collective->algorithm) {
            prefetch(quote->lanes, channel->lane_count * sizeof *quote->lanes);
            return quote;
        }
    }
    return NULL;
}

/* NULL after a failure, which it reports. */
static const Quote *channel_quote(Channel *channel, const Collective *collective) {
    const Quote *known = known_quote(channel, collective);
    if (known)
        return known;
    Quote *quote = &channel->quotes[channel->quote_count++ % QUOTES_KEPT];
    *quote = (Quote){.kind = collective->kind,
                     .algorithm = collective->algorithm,
                     .bytes = collective->bytes,
                     .lanes = quote->lanes ? quote->lanes
                                           : ARENA_ARRAY(channel->traffic->arena, LanePlan,
                                                         channel->lane_count)};
    if (fill_quote(channel, quote))
        return quote;
    channel->quote_count = 0;
    return NULL;
}

void channel_foresee(Channel *channel, const Collective *collective) {
    catch_up(channel);
    for (const Lane *lane = channel->lanes; lane < channel->lanes + channel->lane_count; lane++) {
        CollectivePlan plan;
        Error unplanned; /* the collective reports it when it starts */
        if (collective_plan(lane->convoy->first, collective->kind, collective->bytes,
                            collective->algorithm, &plan, &unplanned))
            epochs_foresee(channel->traffic->epochs, lane->convoy,
                           (Route){collective->kind, plan.pattern, NULL});
    }
}

void traffic_fold_links(Traffic *traffic, const int *port_owners) {
    epochs_fold_links(traffic->epochs, port_owners);
}

double channel_private_time_s(Channel *channel, const Collective *collective) {
    const Quote *quote = channel_quote(channel, collective);
    return quote ? quote->private_s : -1;
}

static void book(const Booking *booking) {
    Channel *channel = booking->channel;
    const Quote *quote = channel_quote(channel, &booking->collective);
    for (int i = 0; quote && quote->private_s >= 0 && i < channel->lane_count; i++) {
        const LanePlan *lane = &quote->lanes[i];
        lane->path->causes |= 1U << booking->cause;
        network_count_alone(channel->traffic->epoch->network, lane->path,
                            booking->times * lane->plan.stream_bytes, rate_alone(lane),
                            booking->since_s, booking->end_s);
    }
}

/* Of each one's first lane, which is mostly the only one. */
static void prefetch_bookings(const Traffic *traffic) {
    const LanePlan *lanes[BOOKINGS_BATCHED];
    int count = 0;
    for (int i = 0; i < traffic->booking_count; i++) {
        const Booking *booking = &traffic->bookings[i];
        const Quote *quote = known_quote(booking->channel, &booking->collective);
        if (quote && quote->private_s >= 0)
            lanes[count++] = quote->lanes;
    }
    for (int i = 0; i < count; i++)
        path_prefetch(lanes[i]->path);
    for (int i = 0; i < count; i++)
        path_prefetch_lone_load(lanes[i]->path);
}

static void book_all(Traffic *traffic) {
    prefetch_bookings(traffic);
    for (int i = 0; i < traffic->booking_count; i++)
        book(&traffic->bookings[i]);
    traffic->booking_count = 0;
}

void traffic_count_private(Traffic *traffic, Channel *channel, const Collective *collective,
                           Cause cause, double times, double since_s) {
    if (!traffic->setup->watch_links)
        return;
    if (traffic->booking_count == BOOKINGS_BATCHED)
        book_all(traffic);
    channel_prefetch(channel);
    traffic->bookings[traffic->booking_count++] =
        (Booking){channel, *collective, cause, times, since_s, traffic->events->now_s};
}

static void use_ports(const Traffic *traffic, const Path *path, int change) {
    for (size_t i = 0; path && i < path->port_gpus.count; i++)
        traffic->on_port(traffic->port_context, path->port_gpus.items[i], change);
}

static void move(Leg *leg) {
    Traffic *traffic = leg->transfer->channel->traffic;
    Path *path = leg->lane.path;
    leg->state = path ? LEG_MOVING : LEG_STALLED;
    if (!path)
        return;
    path->causes |= path->neighbour ? 0 : 1U << leg->transfer->cause;
    network_start(traffic->epoch->network, leg->flow, path, leg->bytes, rate_offered(&leg->lane));
}

static void finish(Transfer *transfer) {
    *transfer->link = transfer->next;
    if (transfer->next)
        transfer->next->link = transfer->link;
    transfer->next = *transfer->channel->spare_transfers;
    *transfer->channel->spare_transfers = transfer;
    transfer->done->fire(transfer->done);
}

/* A transfer loses what its last leg loses. Without the transport another leg might have been
 * last, so the transport answers only for the gap between the two. */
static void count_losses(Traffic *traffic, const Leg *leg) {
    Transfer *transfer = leg->transfer;
    const double *lost_s = flow_lost_s(leg->flow);
    double now_s = traffic->events->now_s;
    double transport_s = delays_total_s(lost_s) - lost_s[DELAY_SHARING];
    transfer->fair_end_s = greater(transfer->fair_end_s, now_s - transport_s);
    if (transfer->legs_left > 1)
        return;
    double gap_s = now_s - transfer->fair_end_s;
    double *total_s = traffic->lost_s[transfer->cause];
    total_s[DELAY_SHARING] += delays_total_s(lost_s) - gap_s;
    for (Delay kind = DELAY_PAUSES; kind < DELAY_COUNT && transport_s > 0; kind++)
        total_s[kind] += gap_s * lost_s[kind] / transport_s;
}

static void on_leg_event(Event *event) {
    Leg *leg = OWNER_OF(event, Leg, event);
    flow_prefetch(leg->flow);
    path_prefetch(leg->lane.path);
    Traffic *traffic = leg->transfer->channel->traffic;
    if (leg->state == LEG_STARTING && (leg->bytes > 0 || !leg->lane.path)) {
        move(leg);
        return;
    }
    if (leg->state == LEG_MOVING) {
        double delay_s = network_arrival_delay_s(traffic->epoch->network, leg->flow, leg->queued_s);
        network_stop(traffic->epoch->network, leg->flow);
        delay_s += leg->acknowledged_s;
        if (delay_s > 0) {
            leg->state = LEG_ARRIVING;
            events_schedule(traffic->events, event, traffic->events->now_s + delay_s);
            return;
        }
    }
    if (leg->state != LEG_STARTING && traffic->setup->watch_links)
        count_losses(traffic, leg);
    leg->state = LEG_DONE;
    use_ports(traffic, leg->lane.path, -1);
    if (--leg->transfer->legs_left == 0)
        finish(leg->transfer);
}

static void start_leg(Traffic *traffic, Leg *leg, const LanePlan *lane, double elapsed_s) {
    leg->state = LEG_STARTING;
    leg->lane = *lane;
    leg->bytes = lane->plan.stream_bytes;
    leg->queued_s = 0;
    bool is_bare = traffic->setup->fabric->platform->links.bare && lane->path &&
                   !lane->path->ports_only && leg->bytes > 0;
    leg->acknowledged_s = is_bare ? lane->plan.latency_s : 0;
    double wait_s = lane->plan.latency_s - leg->acknowledged_s - elapsed_s;
    if (lane->path && wait_s < 0) {
        double bytes_per_s = rate_alone(lane);
        double moved_bytes = lesser(leg->bytes, -wait_s * bytes_per_s);
        network_count_alone(traffic->epoch->network, lane->path, moved_bytes, bytes_per_s,
                            traffic->events->now_s + wait_s, traffic->events->now_s);
        leg->bytes -= moved_bytes;
    } else if (lane->path) {
        leg->queued_s = network_queueing_delay_s(traffic->epoch->network, lane->path);
        wait_s += leg->queued_s;
    }
    use_ports(traffic, lane->path, +1);
    events_schedule(traffic->events, &leg->event, traffic->events->now_s + greater(wait_s, 0));
}

static Transfer *spare_transfer(Channel *channel) {
    Transfer *transfer = *channel->spare_transfers;
    if (transfer) {
        *channel->spare_transfers = transfer->next;
        return transfer;
    }
    Arena *arena = channel->traffic->arena;
    transfer = arena_alloc(arena, 1, sizeof *transfer + channel->lane_count * sizeof(Leg));
    for (Leg *leg = transfer->legs; leg < transfer->legs + channel->lane_count; leg++)
        *leg = (Leg){
            .event.fire = on_leg_event, .flow = flow_new(arena, &leg->event), .transfer = transfer};
    return transfer;
}

void channel_start(Channel *channel, const Collective *collective, Cause cause, double elapsed_s,
                   Event *done) {
    Traffic *traffic = channel->traffic;
    const Quote *quote = channel_quote(channel, collective);
    if (!quote)
        return;
    for (int i = 0; i < channel->lane_count; i++)
        path_prefetch(quote->lanes[i].path);
    Transfer *transfer = spare_transfer(channel);
    *transfer = (Transfer){.channel = channel,
                           .next = traffic->transfers,
                           .link = &traffic->transfers,
                           .kind = collective->kind,
                           .cause = cause,
                           .legs_left = channel->lane_count,
                           .done = done};
    if (transfer->next)
        transfer->next->link = &transfer->next;
    traffic->transfers = transfer;
    if (channel->job == &traffic->setup->main)
        traffic->last_started = quote->lanes[0];
    for (int i = 0; i < channel->lane_count; i++)
        start_leg(traffic, &transfer->legs[i], &quote->lanes[i], elapsed_s);
}

/* Takes all flows off the network. */
static void lift_transfers(Traffic *traffic) {
    for (Transfer *transfer = traffic->transfers; transfer; transfer = transfer->next)
        for (Leg *leg = transfer->legs; leg < transfer->legs + transfer->channel->lane_count;
             leg++) {
            if (leg->state == LEG_MOVING) {
                leg->bytes = network_stop(traffic->epoch->network, leg->flow);
                leg->state = LEG_STALLED;
            }
            if (leg->state != LEG_DONE)
                use_ports(traffic, leg->lane.path, -1);
        }
}

/* Puts them on the next epoch's. */
static void lower_transfers(Traffic *traffic) {
    for (Transfer *transfer = traffic->transfers; transfer; transfer = transfer->next)
        for (int i = 0; i < transfer->channel->lane_count; i++) {
            Leg *leg = &transfer->legs[i];
            if (leg->state == LEG_DONE)
                continue;
            leg->lane.path = lane_path(transfer->channel, &transfer->channel->lanes[i],
                                       transfer->kind, leg->lane.plan.pattern);
            use_ports(traffic, leg->lane.path, +1);
            if (leg->state == LEG_STALLED)
                move(leg);
        }
}

static void on_fault_change(Event *event) {
    Traffic *traffic = OWNER_OF(event, Traffic, fault_change);
    book_all(traffic);
    lift_transfers(traffic);
    traffic->last_started.path = NULL;
    epochs_advance(traffic->epochs);
    lower_transfers(traffic);
}

bool traffic_new(Arena *arena, Events *events, const Setup *setup, Traffic **out, Error *err) {
    Traffic *traffic = *out = ARENA_NEW(arena, Traffic);
    *traffic = (Traffic){arena, events, setup, .fault_change.fire = on_fault_change};
    traffic->epochs = epochs_new(arena, events, setup, &traffic->fault_change, err);
    traffic->epoch = traffic->epochs ? epochs_present(traffic->epochs) : NULL;
    return traffic->epochs != NULL;
}

void traffic_watch_ports(Traffic *traffic, OnPort on_port, void *context) {
    traffic->on_port = on_port;
    traffic->port_context = context;
}

void traffic_settle(Traffic *traffic) {
    network_settle(traffic->epoch->network);
}

bool traffic_is_even(const Traffic *traffic) {
    const Setup *setup = traffic->setup;
    return setup->without_contention ||
           (routing_spreads(setup->fabric->platform->routing) && !traffic->epoch->has_faults &&
            !setup->scenario->has_incast && setup->scenario->congestion.incast_loss == 0);
}

void traffic_describe(Traffic *traffic, Arena *arena, Outcome *outcome) {
    book_all(traffic);
    const LanePlan *last = &traffic->last_started;
    outcome->last_algorithm = last->plan.algorithm;
    outcome->last_protocol = last->plan.protocol;
    const Path *path = last->path;
    if (path && path->tightest_link >= 0 &&
        path->bytes_per_s <= last->plan.max_stream_bytes_per_s &&
        last->plan.stream_bytes / path->bytes_per_s >= last->plan.latency_s)
        outcome->last_limiting_link = arena_printf(
            arena, "%s",
            router_link_name(traffic->epoch->router, path->tightest_link, traffic->arena));
    memcpy(outcome->transfers_lost_s, traffic->lost_s, sizeof traffic->lost_s);
    lift_transfers(traffic);
    epochs_describe(traffic->epochs, arena, outcome);
}
