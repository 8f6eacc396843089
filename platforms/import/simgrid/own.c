/* Reads back what fabric_xml wrote, with any changes made to its links by hand. Hosts are the GPUs,
 * routers the other vertices, and each route is one Cable. */
#include <stdlib.h>
#include <string.h>

#include "platforms/import/name_table.h"
#include "platforms/import/simgrid/readers.h"

typedef struct {
    Arena *arena;
    Import *import;
    int gpus_per_node, nics_per_node, switches;
    NameTable described; /* routers, by their properties */
    TextList descriptions;
    NameTable vertex_names, link_names, pairs;
    LIST(const xmlNode *) links; /* in the order of link_names; NULL once a route has used it */
    Fabric *fabric;
} OwnReader;

static const char *const remedy = "write the file again with `prerun platform --xml`";

/* The kind that the next vertex must have, or VERTEX_INSIDE_NODE once GPUs and NICs are done. */
static VertexKind kind_due(const OwnReader *reader, int *node) {
    const Fabric *fabric = reader->fabric;
    long index = (long)fabric->vertices.count, nic = index - fabric->gpu_count;
    if (nic >= (long)fabric->node_count * reader->nics_per_node)
        return VERTEX_INSIDE_NODE;
    *node = (int)(nic < 0 ? index / reader->gpus_per_node : nic / reader->nics_per_node);
    return nic < 0 ? VERTEX_GPU : VERTEX_NIC;
}

/* A router's property is its kind, then its node or a switch's site. */
static bool describe_router(const OwnReader *reader, Vertex *vertex) {
    int described = name_table_find(&reader->described, vertex->name);
    if (described < 0)
        return false;
    TextList words = split_words(
        reader->arena, arena_printf(reader->arena, "%s", reader->descriptions.items[described]));
    int kind = words.count == 2 ? name_index(words.items[0], vertex_kind_names) : -1;
    int place = kind >= 0 ? whole_number(words.items[1], reader->fabric->node_count - 1) : -1;
    *vertex = (Vertex){vertex->name, kind, kind < VERTEX_LEAF ? place : -1,
                       kind < VERTEX_LEAF ? 0 : place};
    return kind > VERTEX_GPU && place >= 0;
}

static bool add_vertex(OwnReader *reader, const xmlNode *element, Error *err) {
    Fabric *fabric = reader->fabric;
    int node = -1;
    VertexKind due = kind_due(reader, &node);
    Vertex vertex = {.name = xml_attribute(element, "id"), .kind = VERTEX_GPU, .node = node};
    if (xml_is(element, "router") && !describe_router(reader, &vertex))
        return BAD_ELEMENT(err, reader->import, element,
                           "the router has no property " ROUTER_PROPERTY
                           "%.60s, such as \"spine 0\"; add it to the zone",
                           vertex.name);
    bool in_order = due != VERTEX_INSIDE_NODE ? vertex.kind == due && vertex.node == node
                    : vertex.kind == VERTEX_INSIDE_NODE
                        ? fabric->first_switch == (int)fabric->vertices.count
                        : vertex.kind >= VERTEX_LEAF;
    if (!in_order || name_table_add(&reader->vertex_names, reader->arena, vertex.name) <
                         (int)fabric->vertices.count)
        return BAD_ELEMENT(err, reader->import, element,
                           "%.60s is repeated, or does not fit the nodes that " PLATFORM_PROPERTY
                           " states; %s",
                           vertex.name, remedy);
    if (vertex.kind == VERTEX_GPU && fabric->vertices.count % reader->gpus_per_node == 0)
        *LIST_PUSH(reader->arena, &reader->import->node_names) =
            *xml_property(element, "node") ? xml_property(element, "node") : vertex.name;
    fabric->first_switch += vertex.kind < VERTEX_LEAF;
    *LIST_PUSH(reader->arena, &fabric->vertices) = vertex;
    reader->switches += vertex.kind >= VERTEX_LEAF && vertex.kind != VERTEX_GATEWAY;
    return import_check_size(reader->import, reader->switches, 0, err);
}

static bool read_link(const OwnReader *reader, const xmlNode *link, Cable *cable, Error *err) {
    const char *count = xml_property(link, "cables"), *taper = xml_property(link, "taper"),
               *each = xml_property(link, "cable_Bps");
    int tier = name_index(xml_property(link, "tier"), tier_names);
    cable->name = xml_attribute(link, "id");
    cable->count = *count ? whole_number(count, 1 << 20) : 1;
    cable->unlimited = *xml_property(link, "unlimited");
    cable->taper = *taper ? strtod(taper, NULL) : 1;
    if (tier < 0 || cable->count < 1 || !(cable->taper >= 1e-9 && cable->taper <= 1))
        return BAD_ELEMENT(
            err, reader->import, link,
            "the link needs a `tier` property (%s); `cables` is a count, and `taper` a share",
            names_text(reader->arena, tier_names));
    cable->tier = tier;
    double total;
    if (!xml_bandwidth(reader->import, link, "bandwidth", &total, err))
        return false;
    /* Dividing the total may miss one cable's rate by a rounding. */
    cable->bytes_per_s =
        strtod(each, NULL) * cable->count == total ? strtod(each, NULL) : total / cable->count;
    return xml_latency(reader->import, link, "latency", &cable->latency_s, err);
}

static bool fits_tier(const OwnReader *reader, const Cable *cable) {
    const Vertex *lower = &reader->fabric->vertices.items[cable->lower],
                 *upper = &reader->fabric->vertices.items[cable->upper];
    if (cable->tier < TIER_NIC)
        return lower->kind < VERTEX_LEAF && upper->kind < VERTEX_LEAF;
    if (cable->tier == TIER_NIC)
        return lower->kind == VERTEX_NIC && upper->kind == VERTEX_LEAF;
    return lower->kind >= VERTEX_LEAF && upper->kind >= VERTEX_LEAF &&
           (cable->tier == TIER_SITE ||
            (lower->kind != VERTEX_GATEWAY && upper->kind != VERTEX_GATEWAY));
}

/* A NIC has one cable to the network, and any other pair of vertices one route. */
static bool is_new_pair(OwnReader *reader, const Cable *cable) {
    int low = cable->lower < cable->upper ? cable->lower : cable->upper;
    const char *pair =
        arena_printf(reader->arena, "%d %d", low,
                     cable->tier == TIER_NIC ? -1 : cable->lower + cable->upper - low);
    return name_table_add(&reader->pairs, reader->arena, pair) ==
               (int)reader->fabric->cables.count &&
           cable->lower != cable->upper;
}

static bool add_route(OwnReader *reader, xmlNode *route, Error *err) {
    const xmlNode *step = xmlFirstElementChild(route);
    int link = step ? name_table_find(&reader->link_names, xml_attribute(step, "id")) : -1;
    Cable cable = {.lower = name_table_find(&reader->vertex_names, xml_attribute(route, "src")),
                   .upper = name_table_find(&reader->vertex_names, xml_attribute(route, "dst"))};
    if (cable.lower < 0 || cable.upper < 0 || link < 0 || !reader->links.items[link] ||
        xmlChildElementCount(route) != 1)
        return BAD_ELEMENT(
            err, reader->import, route,
            "a route joins two hosts or routers by one link of its own, all defined above it");
    if (!read_link(reader, reader->links.items[link], &cable, err))
        return false;
    reader->links.items[link] = NULL;
    if (!fits_tier(reader, &cable) || !is_new_pair(reader, &cable))
        return BAD_ELEMENT(
            err, reader->import, route,
            "the route repeats another, or its ends do not fit tier %s; for parallel "
            "cables, raise the link's `cables` and bandwidth",
            tier_names[cable.tier]);
    fabric_add_cable(reader->arena, reader->fabric, cable);
    return true;
}

static bool read_element(OwnReader *reader, xmlNode *element, Error *err) {
    const char *id = xml_attribute(element, "id");
    if (xml_is(element, "host") || xml_is(element, "router"))
        return add_vertex(reader, element, err);
    if (xml_is(element, "route"))
        return add_route(reader, element, err);
    if (xml_is(element, "link")) {
        if (name_table_add(&reader->link_names, reader->arena, id) < (int)reader->links.count)
            return BAD_ELEMENT(err, reader->import, element,
                               "link %.60s is defined twice; rename one", id);
        *LIST_PUSH(reader->arena, &reader->links) = element;
    } else if (!xml_is(element, "prop")) {
        return BAD_ELEMENT(
            err, reader->import, element,
            "<%.40s> has no place in a file that prerun wrote; remove the property " WIRING_PROPERTY
            " to have SimGrid route it",
            (const char *)element->name);
    } else if (text_starts_with(id, ROUTER_PROPERTY) &&
               name_table_add(&reader->described, reader->arena, id + strlen(ROUTER_PROPERTY)) ==
                   (int)reader->descriptions.count) {
        *LIST_PUSH(reader->arena, &reader->descriptions) = xml_attribute(element, "value");
    }
    return true;
}

static void wire_own(Wiring *wiring, const Import *import) {
    const Fabric *read = import->data;
    for (size_t i = 0; i < read->vertices.count; i++)
        *LIST_PUSH(wiring->arena, &wiring->fabric->vertices) = read->vertices.items[i];
    for (size_t i = 0; i < read->cables.count; i++) {
        Cable cable = fabric_cable(read, i);
        if (cable.tier >= TIER_NIC && cable.tier != TIER_SITE)
            cable.bytes_per_s *= import_rate_scale(wiring->platform);
        wiring_add(wiring, cable);
    }
    wiring->fabric->first_switch = read->first_switch;
    wiring->fabric->switch_ports =
        platform_has(wiring->platform, "switch_ports") ? wiring->platform->switch_ports : 0;
}

static bool take_facts(OwnReader *reader, Error *err) {
    static const char *const keys[] = {
        "nodes",        "gpus_per_node", "nics_per_node",     "domain_gpus",
        "domain_nodes", "scale_up",      "scale_up_bandwidth"};
    Import *import = reader->import;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (json_member(import->defaults, keys[i]))
            json_add_copy(import->facts, keys[i], json_member(import->defaults, keys[i]));
    double nodes = json_number(import->facts, "nodes"),
           gpus = json_number(import->facts, "gpus_per_node");
    double nics = json_number(import->facts, "nics_per_node");
    if (!(nodes >= 1 && gpus >= 1 && nodes * gpus <= MAX_FABRIC_GPUS && nics >= 0 &&
          nics <= MAX_NODE_NICS))
        return BAD_INPUT(err, import->path, PLATFORM_PROPERTY,
                         "must state nodes, gpus_per_node and nics_per_node; %s", remedy);
    reader->gpus_per_node = (int)gpus;
    reader->nics_per_node = (int)nics;
    reader->fabric->node_count = (int)nodes;
    reader->fabric->gpu_count = (int)nodes * (int)gpus;
    return true;
}

bool simgrid_read_own(Arena *arena, const xmlNode *zone, Import *import, Error *err) {
    OwnReader reader = {.arena = arena, .import = import, .fabric = ARENA_NEW(arena, Fabric)};
    if (strcmp(xml_property(zone, WIRING_PROPERTY), "1") != 0)
        return BAD_INPUT(err, import->path, WIRING_PROPERTY,
                         "this version of prerun reads format 1");
    if (!take_facts(&reader, err))
        return false;
    for (xmlNode *element = zone->children; element; element = element->next)
        if (element->type == XML_ELEMENT_NODE && !read_element(&reader, element, err))
            return false;
    int node;
    if (kind_due(&reader, &node) != VERTEX_INSIDE_NODE)
        return BAD_INPUT(err, import->path, NULL,
                         "has fewer GPUs or NICs than " PLATFORM_PROPERTY " states; %s", remedy);
    import->scope = IMPORT_WHOLE;
    import->data = reader.fabric;
    import->wire = wire_own;
    import->nic_bytes_per_s = usual_bytes_per_s(reader.fabric->cable_models.items,
                                                reader.fabric->cable_models.count, TIER_NIC);
    return true;
}
