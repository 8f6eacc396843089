#include "sim/network/link_classes.h"

#include <string.h>

#include "base/random.h"

/* Links, or junctions, in classes. Classes only ever split, so the ancestors of one list the paths
 * that cross its members. */

enum { NO_CLASS = 0, NO_PATH = -1 };

typedef struct {
    int parent;
    int path; /* that set it apart, with so many streams; NO_PATH when something else did */
    float streams;
    int size;
    int last_child; /* most members go where the one before them went */
    uint64_t last_mark;
} Class;

typedef struct {
    Arena *arena;
    LIST(Class) classes;
    size_t peopled;     /* the classes that have members */
    Map children;       /* by parent and mark */
    LIST(int) class_of; /* by member */
    LinkLoads loads;    /* of the open path, by member */
} Partition;

static Partition partition_new(Arena *arena, Arena *loads_arena) {
    Partition partition = {arena, .loads.arena = loads_arena};
    *LIST_PUSH(arena, &partition.classes) = (Class){.path = NO_PATH};
    return partition;
}

/* Moves a member to the class of those from its own that have the same mark. */
static Class *split(Partition *partition, int member, uint64_t mark) {
    int parent = partition->class_of.items[member];
    Class *from = &partition->classes.items[parent];
    int child = from->last_child;
    if (child == NO_CLASS || from->last_mark != mark) {
        uint64_t key = random_mix(random_mix(0, mark), parent);
        const int *known = map_get(&partition->children, key);
        child = from->last_child = known ? *known : (int)partition->classes.count;
        from->last_mark = mark;
        if (!known) {
            map_put(&partition->children, partition->arena, key,
                    arena_copy(partition->arena, &child, 1, sizeof child));
            *LIST_PUSH(partition->arena, &partition->classes) = (Class){parent, .path = NO_PATH};
        }
    }
    Class *classes = partition->classes.items;
    partition->peopled -= parent != NO_CLASS && --classes[parent].size == 0;
    partition->peopled += classes[child].size++ == 0;
    partition->class_of.items[member] = child;
    return &classes[child];
}

static void split_by_loads(Partition *partition, int path) {
    for (size_t i = 0; i < partition->loads.links.count; i++) {
        int member = partition->loads.links.items[i];
        float streams = (float)partition->loads.streams[member];
        uint32_t bits;
        memcpy(&bits, &streams, sizeof bits);
        Class *class = split(partition, member, (uint64_t)path << 32 | bits);
        class->path = path;
        class->streams = streams;
    }
    link_loads_clear(&partition->loads);
}

/* The nearest of a class and its ancestors that a path set apart; NULL for none. */
static const Class *last_crossed(const Partition *partition, int class) {
    while (class != NO_CLASS && partition->classes.items[class].path == NO_PATH)
        class = partition->classes.items[class].parent;
    return class == NO_CLASS ? NULL : &partition->classes.items[class];
}

/* Two links that some path takes one after the other. */
typedef struct {
    int from_link, to_link;
    int next; /* in its chain, plus 1 */
} Junction;

struct LinkClasses {
    Arena *arena;
    Arena *routing; /* for the loads and the chains, which are freed before the picking */
    ClassOptions options;
    int path_count;
    Partition links, turns; /* the members of the second are the junctions */
    LIST(Junction) junctions;
    LIST(int) chains; /* by link: the first junction that is looked for there, plus 1 */
};

/* A junction is chained to the end that has few: a NIC's link, if there is one. The last to be
 * found moves to the front. */
static int junction_of(LinkClasses *classes, Turn turn, bool is_last) {
    size_t link = is_last ? turn.to_link : turn.from_link;
    while (classes->chains.count <= link)
        *LIST_PUSH(classes->routing, &classes->chains) = 0;
    int *first = &classes->chains.items[link];
    for (int *at = first; *at != 0; at = &classes->junctions.items[*at - 1].next) {
        int found = *at;
        Junction *junction = &classes->junctions.items[found - 1];
        if (junction->from_link == turn.from_link && junction->to_link == turn.to_link) {
            *at = junction->next;
            junction->next = *first;
            *first = found;
            return found - 1;
        }
    }
    *LIST_PUSH(classes->arena, &classes->junctions) =
        (Junction){turn.from_link, turn.to_link, *first};
    *LIST_PUSH(classes->arena, &classes->turns.class_of) = NO_CLASS;
    *first = (int)classes->junctions.count;
    return *first - 1;
}

static void note_turn(void *context, Turn turn, bool is_last) {
    LinkClasses *classes = context;
    link_loads_add(&classes->turns.loads, junction_of(classes, turn, is_last), turn.streams);
}

static void free_arena(void *arena) {
    arena_free(arena);
}

LinkClasses *link_classes_new(Arena *scratch, const ClassOptions *options) {
    Arena *routing = arena_new();
    arena_defer(scratch, free_arena, routing);
    LinkClasses *classes = ARENA_NEW(scratch, LinkClasses);
    *classes = (LinkClasses){scratch, routing, *options, .links = partition_new(scratch, routing),
                             .turns = partition_new(scratch, routing)};
    classes->links.loads.on_turn = options->with_turns ? note_turn : NULL;
    classes->links.loads.context = classes;
    return classes;
}

LinkLoads *link_classes_open_path(LinkClasses *classes) {
    return &classes->links.loads;
}

/* All that the network asks of a link itself. */
static uint64_t nature_of(const LinkClasses *classes, int id) {
    const Router *router = classes->options.router;
    Link link = router_link(router, id);
    uint64_t role = router_link_leaves_switch(router, id), rate;
    if (link.tier == TIER_PCIE)
        role = router_link_ends(router, id, classes->arena).to.kind == VERTEX_GPU;
    else if (link.tier == TIER_SCALE_UP && link.owner_gpu >= 0)
        role = 1 + (uint64_t)classes->options.port_owners[link.owner_gpu];
    memcpy(&rate, &link.bytes_per_s, sizeof rate);
    return random_mix(rate, role * TIER_COUNT + link.tier);
}

void link_classes_close_path(LinkClasses *classes) {
    Partition *links = &classes->links;
    for (size_t i = 0; i < links->loads.links.count; i++) {
        int link = links->loads.links.items[i];
        while (links->class_of.count <= (size_t)link)
            *LIST_PUSH(classes->arena, &links->class_of) = NO_CLASS;
        if (links->class_of.items[link] == NO_CLASS)
            split(links, link, nature_of(classes, link));
    }
    split_by_loads(links, classes->path_count);
    split_by_loads(&classes->turns, classes->path_count++);
}

/* Equal for inputs of one class that bring the same to the link that they feed. */
static uint64_t kind_of_input(const LinkClasses *classes, size_t junction) {
    return random_mix(classes->turns.class_of.items[junction],
                      classes->links.class_of.items[classes->junctions.items[junction].from_link]);
}

/* Splits links by the inputs that feed them, until that tells no more of them apart. */
static void split_by_inputs(LinkClasses *classes) {
    Partition *links = &classes->links;
    uint64_t *inputs = ARENA_ARRAY(classes->arena, uint64_t, links->class_of.count);
    for (size_t before = 0; before != links->peopled;) {
        before = links->peopled;
        for (size_t i = 0; i < classes->junctions.count; i++)
            inputs[classes->junctions.items[i].to_link] += kind_of_input(classes, i);
        for (int link = 0; link < (int)links->class_of.count; link++)
            if (inputs[link] != 0) {
                split(links, link, inputs[link]);
                inputs[link] = 0;
            }
    }
}

/* By class of links. */
typedef struct {
    int first_link;
    int wanted;
    int named;        /* the picked links and their understudies */
    LIST(int) picked; /* by their new numbers */
} Picks;

/* The inputs of one kind that feed each link of a class. They are shown as one. */
typedef struct {
    int from_class, to_class, turn_class;
    int seat; /* which of the picked links of from_class that is */
    int alike;
    int wired_link; /* one of them, for the first link of to_class */
} Feed;

typedef LIST(Feed *) Feeds;

/* A switch's inputs pause one by one, so two of one class that bring different things need a picked
 * link each. */
static Feeds list_feeds(const LinkClasses *classes, Picks *picks) {
    Arena *arena = classes->arena;
    const int *class_of = classes->links.class_of.items;
    Feeds feeds = {0};
    Map by_kind = {0}, last_by_classes = {0};
    for (size_t i = 0; i < classes->junctions.count; i++) {
        Junction junction = classes->junctions.items[i];
        int from = class_of[junction.from_link], to = class_of[junction.to_link];
        if (picks[to].first_link != junction.to_link)
            continue;
        uint64_t kind = random_mix(kind_of_input(classes, i), to), pair = random_mix(from, to);
        Feed *feed = map_get(&by_kind, kind);
        if (feed) {
            feed->alike++;
            continue;
        }
        const Feed *last = map_get(&last_by_classes, pair);
        feed = *LIST_PUSH(arena, &feeds) = ARENA_NEW(arena, Feed);
        *feed = (Feed){from, to, classes->turns.class_of.items[i],
                       .seat = last ? last->seat + 1 : 0, .wired_link = junction.from_link};
        map_put(&by_kind, arena, kind, feed);
        map_put(&last_by_classes, arena, pair, feed);
        picks[from].wanted = feed->seat < picks[from].wanted ? picks[from].wanted : feed->seat + 1;
    }
    return feeds;
}

/* Picks the first links of each class. The very first also stands for those that are left out. */
static void pick_links(const LinkClasses *classes, Picks *picks, Arena *arena, PickedLinks *out) {
    const Partition *links = &classes->links;
    for (int link = 0; link < (int)links->class_of.count; link++) {
        int class = links->class_of.items[link];
        Picks *own = &picks[class];
        if ((int)own->picked.count == own->wanted)
            continue;
        int left_out = own->picked.count == 0 ? links->classes.items[class].size - own->wanted : 0;
        int number = router_adopt_link(out->router, classes->options.router, link, left_out);
        *LIST_PUSH(classes->arena, &own->picked) = number;
        for (const Class *at = last_crossed(links, class); at; at = last_crossed(links, at->parent))
            *LIST_PUSH(arena, &out->paths[at->path].crossings) =
                (PickedCrossing){number, at->streams};
    }
}

static void name_understudies(const LinkClasses *classes, Picks *picks, Arena *arena,
                              PickedLinks *out) {
    const Partition *links = &classes->links;
    for (int link = 0; link < (int)links->class_of.count; link++) {
        Picks *own = &picks[links->class_of.items[link]];
        if (own->wanted == 0 || own->named >= classes->options.least_named ||
            own->named++ < own->wanted)
            continue;
        *LIST_PUSH(arena, &out->understudies.alike) = (Understudy){
            router_adopt_link(out->router, classes->options.router, link, 0), own->picked.items[0]};
    }
}

static void name_input(const LinkClasses *classes, const Feed *feed, const Picks *picks,
                       Arena *arena, PickedLinks *out) {
    *LIST_PUSH(arena, &out->understudies.inputs) = (WiredInput){
        router_adopt_link(out->router, classes->options.router, feed->wired_link, 0),
        picks[feed->from_class].picked.items[feed->seat], picks[feed->to_class].picked.items[0]};
}

static void add_turns(const Partition *turns, const Feed *feed, const Picks *picks, Arena *arena,
                      PickedPath *paths) {
    const Picks *from = &picks[feed->from_class], *to = &picks[feed->to_class];
    for (const Class *at = last_crossed(turns, feed->turn_class); at;
         at = last_crossed(turns, at->parent))
        for (size_t i = 0; i < to->picked.count; i++)
            *LIST_PUSH(arena, &paths[at->path].turns) = (Turn){
                from->picked.items[feed->seat], to->picked.items[i], at->streams, feed->alike};
}

PickedLinks link_classes_pick(LinkClasses *classes, Arena *arena) {
    const Partition *links = &classes->links;
    arena_clear(classes->routing);
    if (classes->options.with_turns)
        split_by_inputs(classes);
    Picks *picks = ARENA_ARRAY(classes->arena, Picks, links->classes.count);
    for (int link = (int)links->class_of.count - 1; link >= 0; link--)
        picks[links->class_of.items[link]].first_link = link;
    for (size_t i = 0; i < links->classes.count; i++)
        picks[i].wanted = links->classes.items[i].size > 0;
    Feeds feeds = list_feeds(classes, picks);
    PickedLinks out = {router_new_for_adoption(arena, classes->options.router),
                       .paths = ARENA_ARRAY(arena, PickedPath, classes->path_count)};
    pick_links(classes, picks, arena, &out);
    name_understudies(classes, picks, arena, &out);
    for (size_t i = 0; i < feeds.count; i++)
        add_turns(&classes->turns, feeds.items[i], picks, arena, out.paths);
    for (size_t i = 0; classes->options.least_named > 0 && i < feeds.count; i++)
        name_input(classes, feeds.items[i], picks, arena, &out);
    return out;
}

void picked_path_load(const PickedPath *path, LinkLoads *loads) {
    link_loads_clear(loads);
    for (size_t i = 0; i < path->crossings.count; i++)
        link_loads_add(loads, path->crossings.items[i].link, path->crossings.items[i].streams);
}

void picked_path_trace(void *path, Turns *turns) {
    const PickedPath *picked = path;
    for (size_t i = 0; i < picked->turns.count; i++)
        *LIST_PUSH(turns->arena, &turns->all) = &picked->turns.items[i];
}
