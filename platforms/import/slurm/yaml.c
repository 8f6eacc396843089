/* Slurm's topology.yaml: a list of topologies, each a tree, blocks, rings, a torus or flat. */
#include "base/json/yaml.h"

#include <string.h>

#include "base/files/paste.h"
#include "base/files/signs.h"
#include "platforms/import/slurm/tree.h"

/* YAML takes a name such as 7 for a number. */
static TextList host_lists(Arena *arena, const cJSON *value) {
    TextList lists = {0};
    for (const cJSON *item = cJSON_IsArray(value) ? value->child : NULL; item; item = item->next)
        *LIST_PUSH(arena, &lists) = json_as_text(arena, item);
    if (value && !cJSON_IsArray(value))
        *LIST_PUSH(arena, &lists) = json_as_text(arena, value);
    return lists;
}

static bool read_entry(const Import *import, Source item, bool is_block, SlurmTree *tree,
                       Error *err) {
    Arena *arena = import->arena;
    const char *const keys[] = {is_block ? "block" : "switch", "nodes",
                                is_block ? NULL : "children", NULL};
    const cJSON *name = cJSON_IsObject(item.json) ? json_given(item.json, keys[0]) : NULL;
    if (!name)
        return BAD_SOURCE(err, item, "has no name; start it with `- %s: NAME`", keys[0]);
    for (const cJSON *member = item.json->child; member; member = member->next)
        if (name_index(member->string, keys) < 0)
            return BAD_SOURCE(err, item, "\"%.60s\" is not a key; write %s", member->string,
                              names_text(arena, keys));
    return slurm_tree_add(tree,
                          (SlurmEntry){item.key, json_as_text(arena, name), is_block,
                                       host_lists(arena, json_given(item.json, "nodes")),
                                       host_lists(arena, json_given(item.json, "children"))},
                          err);
}

static bool has_switches(const cJSON *topology) {
    return json_given(topology, "tree") || json_given(topology, "block");
}

/* The cluster's default if it has switches or blocks, and else the first that has; or failing that,
 * the default. */
static int rank_of(const cJSON *topology) {
    return 2 * has_switches(topology) + cJSON_IsTrue(json_given(topology, "cluster_default"));
}

static bool read_topology(Import *import, Source topology, Error *err) {
    Arena *arena = import->arena;
    if (json_given(topology.json, "ring") || json_given(topology.json, "torus3d"))
        return slurm_refuse_switchless(import, NULL,
                                       json_given(topology.json, "ring") ? "ring" : "torus", err);
    if (!has_switches(topology.json))
        return BAD_INPUT(err, import->path, NULL,
                         "has no tree and no blocks, and a flat topology names no nodes; give a "
                         "preset or a JSON platform");
    bool is_block = json_given(topology.json, "block") != NULL;
    Source list = source_member(arena, source_member(arena, topology, is_block ? "block" : "tree"),
                                is_block ? "blocks" : "switches");
    if (!cJSON_IsArray(list.json))
        return BAD_SOURCE(err, list, "must be a list; start each item with a dash");
    SlurmTree *tree = slurm_tree_new(import);
    int index = 0;
    for (const cJSON *item = list.json->child; item; item = item->next)
        if (!read_entry(import, source_of_item(arena, list, index++, item), is_block, tree, err))
            return false;
    return slurm_tree_finish(tree, err);
}

static bool read_yaml(Arena *arena, char *text, Import *import, Error *err) {
    cJSON *root;
    paste_blank_frame(text);
    if (!yaml_to_json(arena, text, import->path, &root, err))
        return false;
    Source list = {root, import->path, NULL}, chosen = {0};
    int count = 0;
    for (const cJSON *item = cJSON_IsArray(root) ? root->child : NULL; item; item = item->next) {
        Source topology = source_of_item(arena, list, count++, item);
        if (!cJSON_IsObject(item) || !json_given(item, "topology"))
            return BAD_SOURCE(err, topology, "has no name; start it with `- topology: NAME`");
        if (!chosen.json || rank_of(item) > rank_of(chosen.json))
            chosen = topology;
    }
    if (!chosen.json)
        return BAD_SOURCE(err, list, "must be a list; start each item with `- topology: NAME`");
    if (count > 1)
        import_warn(import,
                    "Of its %d topologies, %.60s is used. To use another tree or other blocks, "
                    "move cluster_default there.",
                    count, json_as_text(arena, json_given(chosen.json, "topology")));
    return read_topology(import, chosen, err);
}

const Importer slurm_yaml_importer = {.name = "Slurm topology.yaml",
                                      .recognise = looks_like_slurm_yaml,
                                      .read = read_yaml,
                                      .takes_oversubscription = true};
