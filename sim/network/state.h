/* What network.c shares with the transports, and with the accounts of traffic and delay. */
#pragma once

#include "base/map.h"
#include "sim/network/network.h"
#include "sim/network/sharing.h"

typedef struct {
    int link;
    float streams;
} Crossing;

/* Which of a track's links a pass has to look at (links.h). */
typedef enum {
    CROSSINGS_BUSY,
    CROSSINGS_PINNED,  /* and some that were so until the last settling */
    CROSSINGS_SENDING, /* busy, and before any switch */
    CROSSING_SET_COUNT
} CrossingSet;

/* For 64 crossings, a bit each. */
typedef struct {
    uint64_t in[CROSSING_SET_COUNT];
} CrossingBits;

/* A path, with what only the network knows of it. Its bits and its crossings lie right behind it.
 */
typedef struct {
    Path path;
    double carried_bytes;                      /* by each stream */
    double unwatched_bytes_per_s, unwatched_s; /* see network_count_alone */
    struct FusedLoad *fused;                   /* likewise, when links are watched; NULL for none */
    Flow *flows;                               /* those moving on it */
    int number;
    double source_bytes_per_s; /* alone, if no output of a switch could fill */
    uint64_t key;              /* of its random draws; it changes with each flow */
    /* The span of the rates that its flows have had since pauses were worked out, if any began,
     * ended or changed rate. */
    struct Change {
        bool is_noticed;
        double low_bytes_per_s, high_bytes_per_s;
    } change;
    /* NULL until pauses need them: those onto crossing i are from first_feeds[i] to the next. */
    struct Feed *feeds;
    int *first_feeds;
    double bytes_per_s, highest_bytes_per_s; /* of all its flows, when links are watched */
    size_t last_change;                      /* its place in the history, plus 1 */
    double last_change_s;
    struct Ties *ties; /* NULL until it is first delayed */
    Crossing *crossings;
    int crossing_count, feed_count;
    /* Right while it has flows. Every set has the bit after the last crossing. */
    CrossingBits bits[];
} Track;

/* With its bits and its crossings. */
enum { SEND_TRACK_BYTES = sizeof(Track) + 128 };

/* Something that limits a flow's rate. */
typedef struct {
    double bytes_per_s; /* INFINITY for no limit */
    int link;           /* the congested one behind it; -1 for none */
} Bound;

/* Rates are of each stream. SimGrid gives a flow its fair rate, at most its cut. Sharing by port
 * may then replace that, and a pause lower it. */
struct Flow {
    Event *end;
    Network *network;
    Track *track;
    Flow *next_on_track;
    double started_s;
    double remaining_bytes; /* at since_s */
    double since_s;
    double bytes_per_s;
    double offered_bytes_per_s; /* what its senders would send to switches that took it all */
    double alone_bytes_per_s;
    double fair_bytes_per_s;
    double booked_bytes_per_s; /* on its busy links: the fair rate, or one that is being tried */
    double window_bytes;       /* the most that one stream has in flight, under a transport */
    int bottleneck;   /* a full link on which no flow is faster; -1 when it moves as if alone */
    bool unsettled;   /* its rate is to be worked out again */
    bool is_examined; /* its links have been looked at, in the question of `visit` */
    int member;       /* its number in the question of `visit` */
    uint64_t visit;

    Bound cut, port_share, pause;
    int lender;              /* the link whose room limits its share by port; -1 for none */
    double seen_bytes_per_s; /* its fair rate when pauses were last worked out */
    int paused_link;
    Event resume; /* when its pause ends */
    Bound next_cut;
    Event timer; /* when that cut takes hold, or the sender next speeds up */
    double recovery_s;
    double opening_bytes_per_s; /* in its first round trip; 0 until that is asked */
    double queued_s;            /* behind the opening bursts of others */
    bool is_backlogged;         /* as of backlog_settling */
    uint64_t backlog_settling;

    /* What has slowed it since since_s, when links are watched. */
    struct Slowing {
        double share; /* of the time */
        int link;
    } slowed[DELAY_COUNT];
    double lost_s[DELAY_COUNT];
    double uncut_bytes_per_s;    /* its fair rate when it was cut */
    double tied_bytes_per_s;     /* and when the links that hold it were last looked for */
    double sendable_bytes_per_s; /* its share of its own NICs then */
};

typedef struct {
    Flow *flow;
    float streams;
    int crossing; /* which of its track's */
} FlowOnLink;

typedef struct {
    int track;
    float streams;
    int crossing;
} TrackOnLink;

/* Only a busy link (links.h) lists its flows and sums them up; any other seems empty here. It fills
 * three cache lines: a walk along a path reads the first, and flows that come and go the second. */
typedef struct {
    double capacity_bytes_per_s; /* 0 until a path crosses it */
    double spare_bytes_per_s;    /* that, less the booked rates */
    double demand_bytes_per_s;   /* if every flow moved as it would alone */
    double offered_bytes_per_s;  /* by the senders */
    double streams;
    /* No flow has more than this above its fair rate, as a share by port. INFINITY if it is the
     * flow's lender, or when that is not known. */
    double lent_bytes_per_s;
    int held_count; /* the flows whose bottleneck it is */
    uint8_t tier;
    bool is_busy;
    bool has_changed;    /* it is listed in `changed_tight` */
    bool limits_senders; /* it comes before any switch */
    struct {
        size_t count; /* which ends the first line */
        FlowOnLink *items;
        size_t capacity;
    } flows; /* a LIST, in the order that they started */

    LIST(TrackOnLink) tracks;
    int pins;
    int place;   /* in the last list of links that it was put in (inputs.c) */
    float ports; /* the cables that it stands for */
    int cable;
    bool leaves_switch;
    bool shows_pins; /* in its tracks' bits */
    bool may_calm;   /* it is listed as a link that may be busy no longer */
    bool newly_overloaded;
    bool is_relieved; /* the flows that it holds back are to be settled again */

    uint64_t visit;
    uint64_t fastest_settling;
    double fastest_bytes_per_s; /* as of then */
    struct Standing {
        double at_s, for_bytes_per_s, bytes;
    } standing; /* its queue, as the last flow to end found it */
    char padding[16];
} LinkState;

enum { LINK_SUMS_BYTES = CACHE_LINE_BYTES, LINK_LISTS_BYTES = 2 * CACHE_LINE_BYTES };

struct Network {
    Arena *arena;
    Events *events;
    Router *router;
    NetworkOptions options;
    const Platform *platform;
    double port_bytes_per_s; /* of one healthy cable */
    LIST(LinkState) links;
    LIST(double) unoffered_bytes_per_s; /* by link: what would make it busy; -INFINITY if it is */
    LIST(int) calming;
    LIST(int) changed_tight; /* tight links whose load has changed, for the pauses */
    LIST(Track *) tracks;
    LIST(bool) track_has_flows; /* read for all the tracks of a link, so kept apart */
    bool has_stated_losses; /* incast_loss or pause_spread, by which a link with room may be full */
    int flow_count;
    double longest_round_trip_s; /* of any flow so far */
    bool fabric_mattered;
    struct Fairness *fairness;
    struct Accounts *accounts;
    struct Delays *delays; /* when links are watched */

    const struct TransportModel *transport; /* NULL for fair sharing */
    struct Pauses *pauses;                  /* NULL unless it pauses */
    LIST(int) newly_overloaded;
    Map reactions; /* what the transport has worked out before */
    Sharing *sharing;
    uint64_t visit;    /* counts the passes that mark flows or links */
    uint64_t settling; /* counts the times that fair rates were settled */
};

typedef struct {
    const CrossingBits *bits;
    uint64_t left;
    const Crossing *first; /* of those bits */
} CrossingWalk;

static inline const Crossing *next_crossing(CrossingWalk *walk, CrossingSet set) {
    for (; walk->left == 0; walk->first += 64)
        walk->left = (++walk->bits)->in[set];
    int bit = __builtin_ctzll(walk->left);
    walk->left &= walk->left - 1;
    return walk->first + bit;
}

/* Runs the statement for each `on`, a FlowOnLink. */
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name that it declares
#define FOR_FLOWS_ON(link, on)                                                                     \
    for (const FlowOnLink *on = (link)->flows.items, *end_ = on + (link)->flows.count; on < end_;  \
         on++)

/* Runs the statement for each `crossing` in a CrossingSet, in order. */
#define FOR_CROSSINGS(track, set, crossing)                                                        \
    for (CrossingWalk walk_ = {(track)->bits, (track)->bits->in[set], (track)->crossings};         \
         walk_.bits; walk_.bits = NULL)                                                            \
        for (const Crossing *crossing, *last_ = (track)->crossings + (track)->crossing_count;      \
             (crossing = next_crossing(&walk_, set)) < last_;)
// NOLINTEND(bugprone-macro-parentheses)

static inline bool is_below(double rate, double other_rate) {
    return rate < other_rate * (1 - 1e-6);
}

/* A link with room for all its flows at their own rates can hold none back. */
static inline bool link_is_crowded(const LinkState *link) {
    return link->flows.count > 1 && is_below(link->capacity_bytes_per_s, link->demand_bytes_per_s);
}

static inline bool link_is_overfull(const LinkState *link) {
    return link->spare_bytes_per_s < -1e-6 * link->capacity_bytes_per_s;
}

/* False only for a busy link that is known not to be full, even with what it has lent. */
static inline bool link_is_tight(const Network *network, const LinkState *link) {
    return link->spare_bytes_per_s <
               0.001 * link->capacity_bytes_per_s + link->lent_bytes_per_s * link->streams ||
           network->has_stated_losses;
}

static inline bool link_is_overloaded(const LinkState *link) {
    return link->leaves_switch && is_below(link->capacity_bytes_per_s, link->offered_bytes_per_s);
}

static inline double flow_bytes_left(const Flow *flow) {
    return flow->remaining_bytes -
           flow->bytes_per_s * (flow->network->events->now_s - flow->since_s);
}

static inline double flow_unpaused_bytes_per_s(const Flow *flow) {
    return flow->port_share.link >= 0 ? flow->port_share.bytes_per_s : flow->fair_bytes_per_s;
}

/* The link that sets its fair rate, unless its senders do; else -1. */
static inline int flow_holder(const Flow *flow) {
    if (flow->bottleneck >= 0)
        return flow->bottleneck;
    bool is_held = is_below(flow->fair_bytes_per_s, flow->offered_bytes_per_s) &&
                   is_below(flow->fair_bytes_per_s, flow->cut.bytes_per_s);
    return is_held ? flow->track->path.tightest_link : -1;
}

/* Bounds a flow in the questions put to SimGrid from now on. */
void flow_set_cut(Flow *flow, Bound cut);
void flow_set_fair_rate(Flow *flow, double bytes_per_s);
/* Moves it at the rate that its fair rate, port share and pause give. */
void flow_repace(Flow *flow);
