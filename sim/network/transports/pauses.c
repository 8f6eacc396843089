#include "sim/network/transports/pauses.h"

#include <math.h>
#include <string.h>

#include "sim/network/delays.h"
#include "sim/network/links.h"
#include "sim/network/transports/inputs.h"

/* What the tree of one congested link does to a link upstream. */
typedef struct {
    int root;
    bool spreads;          /* the tree goes on from here, through the flows that wait */
    bool is_joined;        /* more than one branch of the tree leads here */
    bool is_pruned;        /* what lay beyond is to grow again */
    double bytes_per_s;    /* of each stream */
    double until_s;        /* when the last bytes of its cause have entered the buffers */
    double absorbed_bytes; /* of each stream, by the buffers from its far end to the root */
} Hold;

typedef struct {
    int link;
    int parent; /* its place in the tree, which is earlier; -1 for the root */
} Branch;

typedef struct {
    LIST(Branch) branches;
    double stream_bytes; /* of the root's Backlog */
    LIST(int) grafted;   /* roots whose trees go on as part of this one */
    LIST(Flow *) paced;  /* those that it has paused or given a share by port; some may have left */
} Tree;

/* It fills a cache line. Most links never have two holds, so the first needs no other. */
typedef struct {
    Hold only;
    Hold *several; /* all of them, once it has had more than one */
    int hold_count, capacity;
    Tree *tree; /* NULL until it is first congested */
    bool is_root, is_stale;
} PausedLink;

/* A link of a tree at which the flows that wait have changed. */
typedef struct {
    int root, link;
} Fork;

struct Pauses {
    Network *network;
    Inputs *inputs;
    LIST(PausedLink) links;
    LIST(Track *) changed;
    LIST(int) stale;
    LIST(Flow *) affected;
    int root_count;
    LIST(Fork) forks;
    LIST(int) places; /* by branch, after pruning */
};

Pauses *pauses_new(Network *network) {
    return arena_copy(network->arena, &(Pauses){network, .inputs = inputs_new(network)}, 1,
                      sizeof(Pauses));
}

void pauses_prefetch(const Pauses *pauses, int link) {
    prefetch(&pauses->links.items[link], sizeof(PausedLink));
}

static Hold *holds_of(PausedLink *link) {
    return link->several ? link->several : &link->only;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name that it declares
#define FOR_HOLDS(link, hold)                                                                      \
    for (Hold *hold = holds_of(link), *end_ = hold + (link)->hold_count; hold < end_; hold++)
// NOLINTEND(bugprone-macro-parentheses)

/* The place of a new one. */
static Hold *push_hold(Arena *arena, PausedLink *link) {
    if (link->hold_count > 0 && link->hold_count >= link->capacity) {
        link->capacity = 4 * link->hold_count;
        Hold *several = ARENA_ARRAY(arena, Hold, link->capacity);
        link->several = memcpy(several, holds_of(link), link->hold_count * sizeof *several);
    }
    return &holds_of(link)[link->hold_count++];
}

static void prefetch_pinned(const Pauses *pauses, const Track *track) {
    FOR_CROSSINGS (track, CROSSINGS_PINNED, crossing)
        pauses_prefetch(pauses, crossing->link);
}

static void widen_change(Track *track, double bytes_per_s) {
    if (bytes_per_s < track->change.low_bytes_per_s)
        track->change.low_bytes_per_s = bytes_per_s;
    if (bytes_per_s > track->change.high_bytes_per_s)
        track->change.high_bytes_per_s = bytes_per_s;
}

void pauses_notice(Pauses *pauses, const Flow *flow) {
    Track *track = flow->track;
    if (!track->change.is_noticed) {
        *LIST_PUSH(pauses->network->arena, &pauses->changed) = track;
        track->change = (struct Change){true, INFINITY, 0};
    }
    widen_change(track, flow->seen_bytes_per_s);
    if (flow->port_share.link >= 0)
        widen_change(track, flow->port_share.bytes_per_s);
}

void pauses_release(Pauses *pauses, Flow *flow) {
    pauses_notice(pauses, flow);
    widen_change(flow->track, 0);
    flow->pause.link = flow->port_share.link = -1;
}

static void mark_stale(Pauses *pauses, int root) {
    if (!pauses->links.items[root].is_stale)
        *LIST_PUSH(pauses->network->arena, &pauses->stale) = root;
    pauses->links.items[root].is_stale = true;
}

static void affect(Pauses *pauses, Flow *flow) {
    *LIST_PUSH(pauses->network->arena, &pauses->affected) = flow;
}

static bool borrows_room(const Flow *flow) {
    return flow->port_share.link >= 0 && flow->port_share.bytes_per_s > flow->fair_bytes_per_s;
}

static void note_loan(Network *network, int id, const Flow *flow) {
    LinkState *link = &network->links.items[id];
    double lent =
        flow->lender == id ? INFINITY : flow->port_share.bytes_per_s - flow->fair_bytes_per_s;
    link->lent_bytes_per_s = greater(link->lent_bytes_per_s, lent);
}

/* A share by port uses room on the flow's other links. It lasts only while they have that room,
 * and the tightest of them does not change. */
static void recall_room(Pauses *pauses, int id) {
    LinkState *link = &pauses->network->links.items[id];
    link->lent_bytes_per_s = 0;
    FOR_FLOWS_ON (link, on) {
        const Flow *flow = on->flow;
        if (!borrows_room(flow))
            continue;
        if (flow->lender == id ||
            !link_has_room_for(pauses->network, link,
                               flow->port_share.bytes_per_s - flow->fair_bytes_per_s))
            mark_stale(pauses, flow->port_share.link);
        else
            note_loan(pauses->network, id, flow);
    }
}

static void follow_tight_link(Pauses *pauses, int id) {
    const Network *network = pauses->network;
    LinkState *link = &network->links.items[id];
    link->has_changed = false;
    bool may_hold =
        link->held_count > 0 || link_spare_rate(network, link) < 0.001 * link->capacity_bytes_per_s;
    if (may_hold && link_is_overloaded(link))
        mark_stale(pauses, id);
    if (link->lent_bytes_per_s > 0 && !link_has_room_for(network, link, link->lent_bytes_per_s))
        recall_room(pauses, id);
}

/* A tree depends on all the flows at its root, but further up only on which of them wait. So a
 * change there leaves the rest of the tree standing. */
static bool reshapes(const Track *track, const Hold *hold) {
    return hold->spreads && is_below(track->change.low_bytes_per_s, hold->bytes_per_s) &&
           !is_below(track->change.high_bytes_per_s, hold->bytes_per_s);
}

static void follow_change(Pauses *pauses, Track *track) {
    const Network *network = pauses->network;
    for (Flow *flow = track->flows; flow; flow = flow->next_on_track)
        widen_change(track, flow->seen_bytes_per_s = flow->fair_bytes_per_s);
    track->change.is_noticed = false;
    bool meets_pause = false;
    prefetch_pinned(pauses, track);
    FOR_CROSSINGS (track, CROSSINGS_PINNED, crossing) {
        PausedLink *link = &pauses->links.items[crossing->link];
        if (link->is_root)
            mark_stale(pauses, crossing->link);
        FOR_HOLDS (link, hold) {
            if (hold->until_s <= network->events->now_s)
                mark_stale(pauses, hold->root);
            else if (reshapes(track, hold))
                *LIST_PUSH(network->arena, &pauses->forks) = (Fork){hold->root, crossing->link};
            meets_pause |= is_below(hold->bytes_per_s, track->change.high_bytes_per_s);
        }
    }
    for (Flow *flow = track->flows; meets_pause && flow; flow = flow->next_on_track)
        affect(pauses, flow);
}

/* NULL unless the root's tree holds the link. */
static Hold *hold_on(const Pauses *pauses, int id, int root) {
    FOR_HOLDS (&pauses->links.items[id], hold)
        if (hold->root == root)
            return hold;
    return NULL;
}

static Hold lift_hold(Pauses *pauses, int id, int root) {
    PausedLink *link = &pauses->links.items[id];
    Hold *place = hold_on(pauses, id, root), hold = *place;
    *place = holds_of(link)[--link->hold_count];
    links_unpin(pauses->network, id);
    return hold;
}

static void prefetch_branches(const Pauses *pauses, const Tree *tree) {
    for (size_t i = 0; i < tree->branches.count; i++) {
        pauses_prefetch(pauses, tree->branches.items[i].link);
        prefetch(&pauses->network->links.items[tree->branches.items[i].link], LINK_LISTS_BYTES);
    }
}

static void undo_grafts(Pauses *pauses, Tree *tree) {
    for (size_t i = 0; i < tree->grafted.count; i++)
        mark_stale(pauses, tree->grafted.items[i]);
    tree->grafted.count = 0;
}

/* Where two branches had joined, the other would have to take over, so the whole tree is stale. */
static void cut_beyond(Pauses *pauses, Tree *tree, Fork fork) {
    enum { CUT = -2 };
    size_t count = tree->branches.count;
    int fork_place = CUT;
    tree->branches.count = pauses->places.count = 0;
    for (size_t i = 0; i < count; i++) {
        Branch branch = tree->branches.items[i];
        int parent = branch.parent < 0 ? -1 : pauses->places.items[branch.parent];
        bool is_cut = parent == CUT || parent == fork_place;
        *LIST_PUSH(pauses->network->arena, &pauses->places) =
            is_cut ? CUT : (int)tree->branches.count;
        if (branch.link == fork.link)
            fork_place = (int)tree->branches.count;
        if (!is_cut)
            tree->branches.items[tree->branches.count++] = (Branch){branch.link, parent};
        else if (lift_hold(pauses, branch.link, fork.root).is_joined)
            mark_stale(pauses, fork.root);
    }
}

static void prune(Pauses *pauses, Fork fork) {
    Hold *hold = hold_on(pauses, fork.link, fork.root);
    if (pauses->links.items[fork.root].is_stale || !hold || hold->is_pruned)
        return;
    hold->is_pruned = true;
    Tree *tree = pauses->links.items[fork.root].tree;
    cut_beyond(pauses, tree, fork);
    undo_grafts(pauses, tree);
    size_t count = tree->paced.count;
    tree->paced.count = 0;
    for (size_t i = 0; i < count; i++) {
        Flow *flow = tree->paced.items[i];
        if (flow->pause.link == fork.root && !hold_on(pauses, flow->paused_link, fork.root))
            affect(pauses, flow);
        if (flow->pause.link == fork.root || flow->port_share.link == fork.root)
            tree->paced.items[tree->paced.count++] = flow;
    }
}

static void fell_tree(Pauses *pauses, int root) {
    PausedLink *link = &pauses->links.items[root];
    if (!link->is_root)
        return;
    link->is_root = false;
    pauses->root_count--;
    links_unpin(pauses->network, root);
    Tree *tree = link->tree;
    prefetch_branches(pauses, tree);
    for (size_t i = 0; i < tree->branches.count; i++)
        (void)lift_hold(pauses, tree->branches.items[i].link, root);
    for (size_t i = 0; i < tree->paced.count; i++) {
        Flow *flow = tree->paced.items[i];
        if (flow->pause.link == root || flow->port_share.link == root)
            affect(pauses, flow);
        if (flow->pause.link == root)
            flow->pause.link = -1;
        if (flow->port_share.link == root)
            flow->port_share = (Bound){INFINITY, -1};
    }
    undo_grafts(pauses, tree);
    tree->branches.count = tree->paced.count = 0;
}

/* Makes the link a root, if it is not one yet. */
static Tree *tree_of(Pauses *pauses, int root) {
    PausedLink *link = &pauses->links.items[root];
    if (!link->tree)
        link->tree = ARENA_NEW(pauses->network->arena, Tree);
    if (!link->is_root) {
        pauses->root_count++;
        links_pin(pauses->network, root);
    }
    link->is_root = true;
    return link->tree;
}

static void follow_port_shares(Pauses *pauses, int root) {
    FOR_FLOWS_ON (&pauses->network->links.items[root], on) {
        Flow *flow = on->flow;
        if (flow->port_share.link != root)
            continue;
        affect(pauses, flow);
        Tree *tree = tree_of(pauses, root);
        *LIST_PUSH(pauses->network->arena, &tree->paced) = flow;
        if (borrows_room(flow))
            FOR_CROSSINGS (flow->track, CROSSINGS_BUSY, crossing)
                note_loan(pauses->network, crossing->link, flow);
    }
}

/* Alike roots soon share all their branches. Where another tree holds a link just as this one
 * would, this one stops, and is grown again whenever that one is. */
static bool graft(Pauses *pauses, int id, Hold hold) {
    FOR_HOLDS (&pauses->links.items[id], other)
        if (other->bytes_per_s == hold.bytes_per_s && !is_below(other->until_s, hold.until_s) &&
            !is_below(hold.absorbed_bytes, other->absorbed_bytes)) {
            Tree *tree = tree_of(pauses, other->root);
            *LIST_PUSH(pauses->network->arena, &tree->grafted) = hold.root;
            return true;
        }
    return false;
}

/* A flow that a tighter pause holds is looked at again when that one ends. */
static void affect_faster(Pauses *pauses, const LinkState *link, double bytes_per_s) {
    FOR_FLOWS_ON (link, on)
        if (is_below(bytes_per_s, flow_unpaused_bytes_per_s(on->flow)) &&
            !(on->flow->pause.link >= 0 && is_below(on->flow->pause.bytes_per_s, bytes_per_s)))
            affect(pauses, on->flow);
}

/* `from` is the hold on the output, which is the tree's branch `parent`. */
static void pause_input(Pauses *pauses, Hold from, int parent, const Input *input,
                        double port_bytes) {
    Network *network = pauses->network;
    const LinkState *link = &network->links.items[input->link];
    double room_bytes = port_bytes * link->ports;
    if (input->queued_bytes <= room_bytes || input->link == from.root)
        return;
    Hold *known = hold_on(pauses, input->link, from.root);
    if (known) {
        known->is_joined = true;
        return;
    }
    links_pin(network, input->link);
    double bytes_per_s = lesser(from.bytes_per_s, input->fastest_bytes_per_s);
    double lasts_s = (input->unsent_bytes - room_bytes) / (input->streams * bytes_per_s);
    Hold hold = {from.root, .bytes_per_s = bytes_per_s,
                 .until_s = lesser(from.until_s, network->events->now_s + lasts_s),
                 .absorbed_bytes = from.absorbed_bytes + room_bytes / input->streams};
    bool spreads = link->leaves_switch && !graft(pauses, input->link, hold);
    Tree *tree = tree_of(pauses, hold.root);
    *LIST_PUSH(network->arena, &tree->branches) = (Branch){input->link, parent};
    /* Member by member, since a copy of `hold` would wait for every store before it. */
    *push_hold(network->arena, &pauses->links.items[input->link]) =
        (Hold){hold.root, spreads, .bytes_per_s = hold.bytes_per_s, .until_s = hold.until_s,
               .absorbed_bytes = hold.absorbed_bytes};
    if (input->flow_count < link->flows.count || is_below(bytes_per_s, input->fastest_bytes_per_s))
        affect_faster(pauses, link, bytes_per_s);
}

static void extend_branch(Pauses *pauses, const Tree *tree, int root, size_t place) {
    int id = tree->branches.items[place].link;
    Hold hold = *hold_on(pauses, id, root);
    if (!hold.spreads)
        return;
    Backlog backlog = {.stream_bytes = tree->stream_bytes};
    inputs_of_paused(pauses->inputs, id, hold.bytes_per_s, hold.absorbed_bytes, &backlog);
    for (size_t i = 0; i < backlog.input_count; i++)
        pause_input(pauses, hold, (int)place, &backlog.inputs[i], backlog.port_bytes);
}

static void grow_tree(Pauses *pauses, int root) {
    Backlog backlog;
    if (!inputs_of_congested(pauses->inputs, root, &backlog))
        return;
    follow_port_shares(pauses, root);
    Hold hold = {root, .bytes_per_s = INFINITY, .until_s = INFINITY};
    for (size_t i = 0; i < backlog.input_count; i++)
        pause_input(pauses, hold, -1, &backlog.inputs[i], backlog.port_bytes);
    Tree *tree = pauses->links.items[root].tree;
    if (!tree)
        return;
    tree->stream_bytes = backlog.stream_bytes;
    if (tree->branches.count > 0)
        inputs_prefetch(pauses->inputs, root);
    for (size_t place = 0; place < tree->branches.count; place++)
        extend_branch(pauses, tree, root, place);
}

static void grow_fork(Pauses *pauses, Fork fork) {
    Hold *hold = hold_on(pauses, fork.link, fork.root);
    if (!hold || !hold->is_pruned)
        return;
    hold->is_pruned = false;
    const Tree *tree = pauses->links.items[fork.root].tree;
    size_t place = 0, first_new = tree->branches.count;
    while (tree->branches.items[place].link != fork.link)
        place++;
    inputs_prefetch(pauses->inputs, fork.link);
    extend_branch(pauses, tree, fork.root, place);
    for (place = first_new; place < tree->branches.count; place++)
        extend_branch(pauses, tree, fork.root, place);
}

static void on_resume(Event *event);

static bool applies_to(const Hold *hold, const Flow *flow) {
    return hold->root != flow->port_share.link && hold->until_s > flow->network->events->now_s;
}

static void note_tied_pauses(const Flow *flow) {
    const Network *network = flow->network;
    FOR_CROSSINGS (flow->track, CROSSINGS_PINNED, crossing)
        FOR_HOLDS (&network->pauses->links.items[crossing->link], hold)
            if (applies_to(hold, flow) && !is_below(flow->pause.bytes_per_s, hold->bytes_per_s))
                delays_note_pause(network->delays, flow, hold->root, crossing->link);
}

/* Gives a flow the tightest pause on its links. A share by port has its own tree's counted in. */
static void apply_holds(Flow *flow) {
    Network *network = flow->network;
    Hold tightest = {-1, .bytes_per_s = flow_unpaused_bytes_per_s(flow)};
    bool is_tied = false;
    prefetch_pinned(network->pauses, flow->track);
    FOR_CROSSINGS (flow->track, CROSSINGS_PINNED, crossing) {
        int id = crossing->link;
        FOR_HOLDS (&network->pauses->links.items[id], hold) {
            if (!applies_to(hold, flow) || is_below(tightest.bytes_per_s, hold->bytes_per_s))
                continue;
            if (is_below(hold->bytes_per_s, tightest.bytes_per_s)) {
                tightest = *hold;
                flow->paused_link = id;
                is_tied = false;
            } else {
                is_tied |= tightest.root >= 0 && hold->root != tightest.root;
            }
        }
    }
    if (tightest.root >= 0 && tightest.root != flow->pause.link) {
        Tree *tree = tree_of(network->pauses, tightest.root);
        *LIST_PUSH(network->arena, &tree->paced) = flow;
    }
    flow->pause = (Bound){tightest.root >= 0 ? tightest.bytes_per_s : INFINITY, tightest.root};
    flow->resume.fire = on_resume;
    if (tightest.root >= 0)
        events_schedule(network->events, &flow->resume, tightest.until_s);
    else
        events_cancel(network->events, &flow->resume);
    double before_bytes_per_s = flow->bytes_per_s;
    flow_repace(flow);
    if (network->delays && tightest.root >= 0 && flow->bytes_per_s != before_bytes_per_s) {
        delays_forget_pauses(flow);
        if (is_tied)
            note_tied_pauses(flow);
    }
    network->fabric_mattered |= flow->bytes_per_s != flow->fair_bytes_per_s;
}

static void on_resume(Event *event) {
    apply_holds(OWNER_OF(event, Flow, resume));
}

void pauses_settle(Pauses *pauses) {
    Network *network = pauses->network;
    while (pauses->links.count < network->links.count)
        *LIST_PUSH(network->arena, &pauses->links) = (PausedLink){0};
    /* A flow alone has no victim, and finding its turns may cost more than all else. */
    if (network->flow_count < 2 && pauses->root_count == 0)
        return;
    for (size_t i = 0; i < pauses->changed.count; i++)
        follow_change(pauses, pauses->changed.items[i]);
    for (size_t i = 0; i < network->changed_tight.count; i++)
        follow_tight_link(pauses, network->changed_tight.items[i]);
    for (size_t i = 0; i < pauses->forks.count; i++)
        prune(pauses, pauses->forks.items[i]);
    for (size_t i = 0; i < pauses->stale.count; i++)
        fell_tree(pauses, pauses->stale.items[i]);
    for (size_t i = 0; i < pauses->stale.count; i++) {
        grow_tree(pauses, pauses->stale.items[i]);
        pauses->links.items[pauses->stale.items[i]].is_stale = false;
    }
    for (size_t i = 0; i < pauses->forks.count; i++)
        grow_fork(pauses, pauses->forks.items[i]);
    network->visit++;
    for (size_t i = 0; i < pauses->affected.count; i++) {
        Flow *flow = pauses->affected.items[i];
        if (flow->visit != network->visit)
            apply_holds(flow);
        flow->visit = network->visit;
    }
    network->changed_tight.count = pauses->forks.count = 0;
    pauses->changed.count = pauses->stale.count = pauses->affected.count = 0;
}
