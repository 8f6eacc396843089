#include "platforms/import/slurm/tree.h"

#include <math.h>

#include "platforms/hostlist.h"
#include "platforms/import/name_table.h"

enum { MAX_LEVELS = 16 };

typedef struct {
    const char *where;
    TextList nodes, children;
    int new_nodes; /* those that no earlier line lists */
    int level;     /* 0 for a leaf */
    int parents;
} SlurmSwitch;

struct SlurmTree {
    Import *import;
    NameTable names, nodes;
    LIST(SlurmSwitch) switches; /* in the order of `names` */
    bool blocks;
    size_t listed; /* names in all the lists */
};

SlurmTree *slurm_tree_new(Import *import) {
    return arena_copy(import->arena, &(SlurmTree){.import = import}, 1, sizeof(SlurmTree));
}

bool slurm_refuse_switchless(const Import *import, const char *where, const char *shape,
                             Error *err) {
    return BAD_INPUT(
        err, import->path, where,
        "is a %s topology, which says neither which links make a %s nor what joins one "
        "to the next; give Slurm's tree or blocks, or an ASTRA-sim network with a Ring "
        "for each dimension",
        shape, shape);
}

static bool expand(SlurmTree *tree, TextList lists, const char *where, TextList *out, Error *err) {
    const Import *import = tree->import;
    for (size_t i = 0; i < lists.count; i++) {
        size_t before = out->count;
        if (!hostlist_expand(import->arena, lists.items[i], import->path, where, out, err))
            return false;
        tree->listed += out->count - before;
        if (tree->listed > MAX_HOSTLIST_NAMES)
            return BAD_INPUT(err, import->path, where,
                             "the file is past the limit of %d listed names", MAX_HOSTLIST_NAMES);
    }
    return true;
}

bool slurm_tree_add(SlurmTree *tree, SlurmEntry entry, Error *err) {
    Import *import = tree->import;
    Arena *arena = import->arena;
    SlurmSwitch added = {.where = entry.where};
    if (!expand(tree, entry.nodes, entry.where, &added.nodes, err) ||
        !expand(tree, entry.children, entry.where, &added.children, err))
        return false;
    if (!entry.name || !*entry.name || (added.nodes.count > 0 && added.children.count > 0))
        return BAD_INPUT(err, import->path, entry.where,
                         "give a switch or a block its name, then either nodes or switches");
    if (name_table_add(&tree->names, arena, entry.name) < (int)tree->switches.count)
        return BAD_INPUT(err, import->path, entry.where, "%.60s is defined twice; keep one",
                         entry.name);
    if (tree->switches.count > 0 && tree->blocks != entry.is_block)
        return BAD_INPUT(
            err, import->path, entry.where,
            "has both switches and blocks, and a topology is of one or the other; keep one kind");
    size_t known = tree->nodes.names.count;
    for (size_t i = 0; i < added.nodes.count; i++)
        name_table_add(&tree->nodes, arena, added.nodes.items[i]);
    added.new_nodes = (int)(tree->nodes.names.count - known);
    tree->blocks = entry.is_block;
    *LIST_PUSH(arena, &tree->switches) = added;
    return import_check_size(import, (double)tree->switches.count, 0, err);
}

static SlurmSwitch *child_of(const SlurmTree *tree, const SlurmSwitch *parent, size_t index) {
    int number = name_table_find(&tree->names, parent->children.items[index]);
    return number < 0 ? NULL : &tree->switches.items[number];
}

static bool find_levels(const Import *import, SlurmTree *tree, Error *err) {
    for (int round = 0; round <= MAX_LEVELS; round++)
        for (size_t i = 0; i < tree->switches.count; i++) {
            SlurmSwitch *parent = &tree->switches.items[i];
            for (size_t k = 0; k < parent->children.count; k++) {
                SlurmSwitch *child = child_of(tree, parent, k);
                if (!child)
                    return BAD_INPUT(err, import->path, parent->where,
                                     "switch %.60s is never defined; define it",
                                     parent->children.items[k]);
                child->parents += round == 0;
                parent->level = child->level >= parent->level ? child->level + 1 : parent->level;
                if (parent->level > MAX_LEVELS)
                    return BAD_INPUT(err, import->path, parent->where,
                                     "%.60s is below itself, or over %d levels up; break the loop",
                                     tree->names.names.items[i], MAX_LEVELS);
            }
        }
    return true;
}

/* Blocks say nothing of what joins them, so one spine does. */
static void join_blocks(Arena *arena, Import *import, SlurmTree *tree) {
    for (size_t i = 0; i < tree->switches.count; i++)
        *LIST_PUSH(arena, &import->block_nodes) = tree->switches.items[i].new_nodes;
    if (tree->switches.count == 1)
        return;
    SlurmSwitch spine = {.children = tree->names.names};
    const char *name = "spine";
    while (name_table_find(&tree->names, name) >= 0)
        name = arena_printf(arena, "%s+", name);
    name_table_add(&tree->names, arena, name);
    *LIST_PUSH(arena, &tree->switches) = spine;
    import_warn(import, "Blocks name no switches: each is taken as one leaf, under one spine.");
}

/* A node under several leaves spreads its NICs over them. Gives each switch's count of NICs. */
static double *attach_nodes(Wiring *wiring, const SlurmTree *tree) {
    int nics = wiring->platform->nics_per_node;
    int *leaves = ARENA_ARRAY(wiring->arena, int, tree->nodes.names.count);
    int *seen = ARENA_ARRAY(wiring->arena, int, tree->nodes.names.count);
    double *below = ARENA_ARRAY(wiring->arena, double, tree->switches.count);
    for (size_t i = 0; i < tree->switches.count; i++)
        for (size_t k = 0; k < tree->switches.items[i].nodes.count; k++)
            leaves[name_table_find(&tree->nodes, tree->switches.items[i].nodes.items[k])]++;
    for (size_t i = 0; i < tree->switches.count; i++)
        for (size_t k = 0; k < tree->switches.items[i].nodes.count; k++) {
            int node = name_table_find(&tree->nodes, tree->switches.items[i].nodes.items[k]);
            int first = divide_up(seen[node]++ * nics, leaves[node]);
            for (int nic = first; nic < divide_up(seen[node] * nics, leaves[node]);
                 nic++, below[i]++)
                wiring_attach(wiring, node, nic, wiring->fabric->first_switch + (int)i);
        }
    return below;
}

static void join_children(Wiring *wiring, const SlurmTree *tree, int parent, double *below) {
    const Platform *platform = wiring->platform;
    const SlurmSwitch *upper = &tree->switches.items[parent];
    int first = wiring->fabric->first_switch;
    for (size_t k = 0; k < upper->children.count; k++) {
        const SlurmSwitch *lower = child_of(tree, upper, k);
        int child = (int)(lower - tree->switches.items);
        double ratio = lower->level == 0   ? platform->oversubscription
                       : lower->level == 1 ? platform->pod_oversubscription
                                           : 1;
        double due = below[child] / ratio / lower->parents;
        if (due == 0)
            continue;
        Cable cable =
            wiring_network_cable(wiring, lower->level == 0 ? TIER_SPINE : TIER_CORE, first + child,
                                 first + parent, (int)fmax(1, ceil(due - 1e-9)));
        cable.bytes_per_s *= due / cable.count;
        wiring_merge(wiring, cable);
        below[parent] += due;
    }
}

static void wire_tree(Wiring *wiring, const Import *import) {
    const SlurmTree *tree = import->data;
    for (size_t i = 0; i < tree->switches.count; i++) {
        int level = tree->switches.items[i].level;
        wiring_add_switch(wiring,
                          level == 0   ? VERTEX_LEAF
                          : level == 1 ? VERTEX_SPINE
                                       : VERTEX_CORE,
                          tree->names.names.items[i]);
    }
    double *below = attach_nodes(wiring, tree);
    for (int level = 1; level <= MAX_LEVELS; level++)
        for (size_t i = 0; i < tree->switches.count; i++)
            if (tree->switches.items[i].level == level)
                join_children(wiring, tree, (int)i, below);
    if (!platform_has(wiring->platform, "oversubscription"))
        *LIST_PUSH(wiring->arena, &wiring->fabric->warnings) =
            "Slurm does not count uplinks, so the tree is taken as non-blocking; set "
            "platform.oversubscription and platform.pod_oversubscription if it is not.";
}

bool slurm_tree_finish(SlurmTree *tree, Error *err) {
    Import *import = tree->import;
    Arena *arena = import->arena;
    if (tree->nodes.names.count == 0)
        return BAD_INPUT(err, import->path, NULL,
                         "lists no nodes; give a switch or a block some, such as gpu[1-8]");
    if (tree->blocks)
        join_blocks(arena, import, tree);
    import->node_names = tree->nodes.names;
    cJSON_AddNumberToObject(import->facts, "nodes", (double)tree->nodes.names.count);
    import->data = tree;
    import->wire = wire_tree;
    return find_levels(import, tree, err);
}
