#include "platforms/import/formats.h"

#include <string.h>

#include "base/files/known.h"
#include "base/files/text.h"
#include "platforms/import/import.h"

enum { MAX_IMPORT_BYTES = 256 << 20 };

/* Tried in this order. */
extern const Importer simgrid_importer, iblinkinfo_importer, ibnetdiscover_importer,
    slurm_yaml_importer, slurm_importer, astra_importer, nvidia_smi_importer, simai_importer;
static const Importer *const importers[] = {
    &simgrid_importer, &iblinkinfo_importer, &ibnetdiscover_importer, &slurm_yaml_importer,
    &slurm_importer,   &astra_importer,      &nvidia_smi_importer,    &simai_importer};

static const char *const wiring_keys[] = {
    "topology", "switch_ports", "leaf_nodes",     "pod_nodes",    "rails",
    "planes",   "sites",        "site_bandwidth", "site_latency", NULL};
static const char *const taper_keys[] = {"oversubscription", "pod_oversubscription", NULL};
static const char *const node_keys[] = {"pcie_bandwidth", "link_latency", "scale_up_latency",
                                        "node_import", NULL};

bool import_wanted(Arena *arena, const char *path) {
    char *text;
    Error unused;
    if (text_ends_with(path, ".json") || !path_exists(path))
        return false;
    return !file_read_text(arena, path, MAX_IMPORT_BYTES, &text, &unused) ||
           (text[strspn(text, " \t\n")] != '{' && strncmp(text, "//", 2) != 0);
}

static bool read_import(Arena *arena, const char *path, Import **out, Error *err) {
    char *text;
    if (!file_read_text(arena, path, MAX_IMPORT_BYTES, &text, err))
        return false;
    if (!text[strspn(text, " \t\n")])
        return BAD_INPUT(err, path, NULL, "is empty; save the platform in it");
    Import *import = *out = ARENA_NEW(arena, Import);
    *import = (Import){.arena = arena,
                       .path = path,
                       .scope = IMPORT_NETWORK,
                       .facts = json_new_object(arena),
                       .defaults = json_new_object(arena)};
    TextList names = {0};
    for (size_t i = 0; i < COUNT_OF(importers); i++) {
        import->importer = importers[i];
        if (importers[i]->recognise(text))
            return importers[i]->read(arena, text, import, err);
        *LIST_PUSH(arena, &names) = importers[i]->name;
    }
    *LIST_PUSH(arena, &names) = NULL;
    return BAD_INPUT(err, path, NULL, "is not a platform that prerun reads; give a JSON object, %s",
                     names_text(arena, names.items));
}

static void drop_key(Arena *arena, cJSON *keys, const char *key, Import *import, Text *unused) {
    cJSON *given = json_member(keys, key);
    if (!given)
        return;
    const cJSON *own = json_member(import->facts, key) ? json_member(import->facts, key)
                                                       : json_member(import->defaults, key);
    if (!own || strcmp(json_print(arena, own, false), json_print(arena, given, false)) != 0)
        text_printf(unused, "%splatform.%s", unused->length ? ", " : "", key);
    cJSON_Delete(cJSON_DetachItemViaPointer(keys, given));
}

static void drop_keys(Arena *arena, cJSON *keys, const char *const *names, Import *import,
                      Text *unused) {
    for (; *names; names++)
        drop_key(arena, keys, *names, import, unused);
}

/* A preset may supply the node under an imported network, so its other keys are a warning only. */
static void merge_keys(Arena *arena, Import *import, cJSON *keys) {
    Text unused = {.arena = arena};
    if (import->scope != IMPORT_NODE)
        drop_keys(arena, keys, wiring_keys, import, &unused);
    if (import->scope != IMPORT_NODE && !import->importer->takes_oversubscription)
        drop_keys(arena, keys, taper_keys, import, &unused);
    if (import->scope == IMPORT_WHOLE)
        drop_keys(arena, keys, node_keys, import, &unused);
    for (const cJSON *fact = import->facts->child; fact; fact = fact->next) {
        drop_key(arena, keys, fact->string, import, &unused);
        json_add_copy(keys, fact->string, fact);
    }
    if (import->nic_bytes_per_s > 0)
        import_set_rate(arena, import->defaults, "nic_bandwidth", import->nic_bytes_per_s);
    for (const cJSON *fallback = import->defaults->child; fallback; fallback = fallback->next)
        if (!json_member(keys, fallback->string))
            json_add_copy(keys, fallback->string, fallback);
    if (unused.length > 0)
        import_warn(import, "The file decides the wiring, so these have no effect: %s.",
                    text_chars(&unused));
}

static bool import_key(Arena *arena, Source source, const char *key, cJSON *keys,
                       Platform *platform, Error *err) {
    const char *path = NULL;
    Import *import;
    source.json = keys;
    if (!field_parse(arena, &(Field){.kind = FIELD_PATH}, source_member(arena, source, key), &path,
                     err))
        return false;
    if (!path)
        return true;
    if (!read_import(arena, path, &import, err)) {
        file_suits(path, FOR_PLATFORM, err);
        return false;
    }
    const Import **place =
        import->scope == IMPORT_NODE ? &platform->node_import : &platform->network_import;
    if (*place || (strcmp(key, "node_import") == 0 && import->scope != IMPORT_NODE))
        return BAD_INPUT(
            err, source.file, key,
            "%s is %s; put a network under \"import\", and a node under \"node_import\"", path,
            import->importer->name);
    *place = import;
    if (import->scope == IMPORT_NODE)
        platform->nvlinks = import->nvlinks;
    merge_keys(arena, import, keys);
    for (size_t i = 0; i < import->warnings.count; i++)
        *LIST_PUSH(arena, &platform->warnings) = import->warnings.items[i];
    return true;
}

bool import_files(Arena *arena, Source *source, Platform *platform, Error *err) {
    if (!json_member(source->json, "import") && !json_member(source->json, "node_import"))
        return true;
    cJSON *keys = json_clone(arena, source->json);
    source->json = keys;
    if (!import_key(arena, *source, "import", keys, platform, err) ||
        !import_key(arena, *source, "node_import", keys, platform, err))
        return false;
    const Import *network = platform->network_import;
    if (network && json_member(network->facts, "gpus_per_node") &&
        json_number(keys, "gpus_per_node") != json_number(network->facts, "gpus_per_node"))
        return BAD_INPUT(err, source->file, "node_import",
                         "has %g GPUs, but the nodes of %s have %g; use files of one cluster",
                         json_number(keys, "gpus_per_node"), network->path,
                         json_number(network->facts, "gpus_per_node"));
    return true;
}
