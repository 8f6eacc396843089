/* ASTRA-sim's analytical network YAML: for each dimension a Ring, Switch or FullyConnected, a
 * count, GB/s for one direction of a link, and ns for one link. */
#include <string.h>
#include <yaml.h>

#include "base/files/signs.h"
#include "base/units.h"
#include "platforms/import/listed_network.h"

enum { MAX_DIMENSIONS = 8, MAX_NODE_DIMENSION = 72, MAX_NPUS = 16384 };
enum { TOPOLOGY, COUNT, BANDWIDTH, LATENCY, KEY_COUNT };
static const char *const keys[] = {"topology", "npus_count", "bandwidth", "latency", NULL};

typedef enum { RING, SWITCH, FULLY_CONNECTED } Shape;
static const char *const shape_names[] = {"Ring", "Switch", "FullyConnected", NULL};

typedef struct {
    Shape shape;
    int count;
    double bytes_per_s, latency_s;
} Dimension;

typedef struct {
    TextList values;
    int line;
} Entry;

typedef struct {
    Arena *arena;
    Import *import;
    Entry entries[KEY_COUNT];
    Entry *current; /* whose value comes next */
    int depth;
} Reader;

static bool take_scalar(Reader *reader, const char *text, int line, Error *err) {
    if (reader->current) {
        *LIST_PUSH(reader->arena, &reader->current->values) =
            arena_printf(reader->arena, "%s", text);
        reader->current = reader->depth == 1 ? NULL : reader->current;
        return true;
    }
    int key = name_index(text, keys);
    if (key < 0 || reader->entries[key].line != 0)
        return BAD_LINE(err, reader->import, line, "\"%.60s\" is %s; give each of %s once", text,
                        key < 0 ? "not a key" : "repeated",
                        "topology, npus_count, bandwidth and latency");
    reader->current = &reader->entries[key];
    reader->current->line = line;
    return true;
}

static bool take_event(Reader *reader, const yaml_event_t *event, Error *err) {
    int line = (int)event->start_mark.line + 1;
    bool opens_map = event->type == YAML_MAPPING_START_EVENT,
         opens_list = event->type == YAML_SEQUENCE_START_EVENT;
    if (event->type == YAML_ALIAS_EVENT || (opens_map && reader->depth != 0) ||
        (opens_list && (reader->depth != 1 || !reader->current)))
        return BAD_LINE(err, reader->import, line,
                        "write each key with a plain list, as in npus_count: [8, 4]");
    reader->depth += opens_map || opens_list;
    if (event->type == YAML_MAPPING_END_EVENT || event->type == YAML_SEQUENCE_END_EVENT) {
        reader->depth--;
        reader->current = NULL;
    }
    if (event->type != YAML_SCALAR_EVENT || (reader->depth == 0 && event->data.scalar.length == 0))
        return true;
    return take_scalar(reader, (const char *)event->data.scalar.value, line, err);
}

static bool read_entries(Reader *reader, const char *text, Error *err) {
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return FAILED(err, "cannot start the YAML parser");
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
    bool good = true;
    for (bool ended = false; good && !ended;) {
        yaml_event_t event;
        if (!yaml_parser_parse(&parser, &event)) {
            good = BAD_LINE(err, reader->import, (int)parser.problem_mark.line + 1,
                            "is not valid YAML: %s", parser.problem);
            break;
        }
        ended = event.type == YAML_STREAM_END_EVENT;
        good = take_event(reader, &event, err);
        yaml_event_delete(&event);
    }
    yaml_parser_delete(&parser);
    return good;
}

static bool read_number(const Reader *reader, int key, size_t index, double min, const char *wanted,
                        double *out, Error *err) {
    const char *text = reader->entries[key].values.items[index], *end = number_scan(text, out);
    return (end && !*end && *out >= min && *out <= 1e9 && (key != COUNT || *out == (int)*out)) ||
           BAD_LINE(err, reader->import, reader->entries[key].line,
                    "%s: \"%.40s\" is not %s; write one", keys[key], text, wanted);
}

static bool read_dimension(const Reader *reader, size_t index, Dimension *out, Error *err) {
    const Entry *topology = &reader->entries[TOPOLOGY];
    int shape = name_index(topology->values.items[index], shape_names);
    if (shape < 0)
        return BAD_LINE(err, reader->import, topology->line,
                        "topology: \"%.40s\" is unknown; choose %s", topology->values.items[index],
                        names_text(reader->arena, shape_names));
    double count, gigabytes_per_s, nanoseconds;
    if (!read_number(reader, COUNT, index, 1, "a whole number above 0", &count, err) ||
        !read_number(reader, BANDWIDTH, index, 1e-3, "a number of GB/s above 0", &gigabytes_per_s,
                     err) ||
        !read_number(reader, LATENCY, index, 0, "a number of ns", &nanoseconds, err))
        return false;
    *out = (Dimension){shape, (int)count, gigabytes_per_s * 1e9, nanoseconds / 1e9};
    return true;
}

/* Leaves out the dimensions of one NPU. */
static bool read_dimensions(const Reader *reader, Dimension *dimensions, int *count, Error *err) {
    size_t listed = reader->entries[TOPOLOGY].values.count;
    for (int key = 0; key < KEY_COUNT; key++)
        if (reader->entries[key].values.count != listed || listed == 0 || listed > MAX_DIMENSIONS)
            return BAD_INPUT(
                err, reader->import->path, keys[key],
                "has %zu entries; give all four keys one for each dimension, from 1 to %d",
                reader->entries[key].values.count, MAX_DIMENSIONS);
    for (size_t i = 0; i < listed; i++) {
        if (!read_dimension(reader, i, &dimensions[*count], err))
            return false;
        *count += dimensions[*count].count > 1;
    }
    return true;
}

static int links_per_npu(Dimension dimension) {
    return dimension.shape == SWITCH                        ? 1
           : dimension.shape == RING && dimension.count > 2 ? 2
                                                            : dimension.count - 1;
}

static int add_switch(Arena *arena, ListedNetwork *network, const char *word, size_t number) {
    *LIST_PUSH(arena, &network->switches) =
        (ListedSwitch){.name = arena_printf(arena, "%s%zu", word, number)};
    return (int)network->switches.count - 1;
}

/* Joins the NPUs first, first + stride, and so on: their routers, or with none, their NICs. */
static void join_line(Arena *arena, ListedNetwork *network, Dimension dimension, int first,
                      int stride, bool routed) {
    int hub = dimension.shape == SWITCH
                  ? add_switch(arena, network, "switch", network->switches.count)
                  : -1;
    for (int i = 0; i < dimension.count; i++) {
        int npu = first + i * stride;
        if (hub >= 0)
            (routed ? listed_join : listed_attach)(arena, network, npu, hub, dimension.bytes_per_s,
                                                   dimension.latency_s);
        for (int k = i + 1; k < dimension.count && dimension.shape == FULLY_CONNECTED; k++)
            listed_join(arena, network, npu, first + k * stride, dimension.bytes_per_s,
                        dimension.latency_s);
        if (dimension.shape == RING && (i == 0 || dimension.count > 2))
            listed_join(arena, network, npu, first + (i + 1) % dimension.count * stride,
                        dimension.bytes_per_s, dimension.latency_s);
    }
}

/* NPUs forward each other's traffic, so each gets a router that can fill all its links. */
static ListedNetwork *list_network(Arena *arena, const Dimension *dimensions, int count,
                                   int node_gpus, int npus) {
    ListedNetwork *network = ARENA_NEW(arena, ListedNetwork);
    bool routed = count > 1 || (count == 1 && dimensions[0].shape != SWITCH);
    double all_links_bytes_per_s = 0;
    for (int i = 0; i < count; i++)
        all_links_bytes_per_s += links_per_npu(dimensions[i]) * dimensions[i].bytes_per_s;
    for (int npu = 0; routed && npu < npus; npu++)
        listed_attach(arena, network, npu, add_switch(arena, network, "router", npu),
                      all_links_bytes_per_s, 0);
    for (int i = 0, stride = node_gpus; i < count; stride *= dimensions[i++].count)
        for (int npu = 0; npu < npus; npu++)
            if (npu / stride % dimensions[i].count == 0)
                join_line(arena, network, dimensions[i], npu, stride, routed);
    return network;
}

static void state_node(Arena *arena, Import *import, Dimension node) {
    json_add_text(import->defaults, "scale_up", "%s", node.shape == SWITCH ? "nvswitch" : "mesh");
    import_set_rate(arena, import->defaults, "scale_up_bandwidth",
                    node.bytes_per_s * links_per_npu(node));
    json_add_text(import->defaults, "scale_up_latency", "%s",
                  quantity_exact_text(arena, QUANTITY_DURATION, node.latency_s));
}

static bool read_network(Arena *arena, char *text, Import *import, Error *err) {
    Reader reader = {.arena = arena, .import = import};
    Dimension dimensions[MAX_DIMENSIONS];
    int count = 0;
    if (!read_entries(&reader, text, err) || !read_dimensions(&reader, dimensions, &count, err))
        return false;
    double npus = 1, cables_per_npu = 0;
    for (int i = 0; i < count; i++) {
        npus *= dimensions[i].count;
        cables_per_npu += dimensions[i].shape == SWITCH ? 1 : links_per_npu(dimensions[i]) / 2.0;
    }
    if (npus > MAX_NPUS)
        return BAD_INPUT(
            err, import->path, "npus_count",
            "makes %.0f NPUs, past the limit of %d; describe so large a cluster in JSON", npus,
            MAX_NPUS);
    if (!import_check_size(import, 0, npus * cables_per_npu, err))
        return false;
    bool has_node =
        count > 0 && dimensions[0].shape != RING && dimensions[0].count <= MAX_NODE_DIMENSION;
    int node_gpus = has_node ? dimensions[0].count : 1;
    state_node(arena, import, has_node ? dimensions[0] : (Dimension){SWITCH, 1, 1e12, 0});
    cJSON_AddNumberToObject(import->facts, "nodes", npus / node_gpus);
    cJSON_AddNumberToObject(import->facts, "gpus_per_node", node_gpus);
    cJSON_AddNumberToObject(import->facts, "domain_gpus", node_gpus);
    cJSON_AddNumberToObject(import->facts, "nics_per_node", count > has_node ? node_gpus : 0);
    cJSON_AddTrueToObject(cJSON_AddObjectToObject(import->defaults, "links"), "ideal");
    import_warn(import, "As in ASTRA-sim, its bandwidths and latencies are taken as achieved; set "
                        "platform.links.ideal=false to add a collective library's losses.");
    const ListedNetwork *network =
        list_network(arena, dimensions + has_node, count - has_node, node_gpus, (int)npus);
    listed_finish(network, import);
    return import_check_size(import, (double)network->switches.count, 0, err);
}

const Importer astra_importer = {
    .name = "ASTRA-sim network YAML", .recognise = looks_like_astra_network, .read = read_network};
