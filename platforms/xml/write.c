#include "platforms/xml/write.h"

#include <math.h>

#include "base/json/presets.h"
#include "base/units.h"
#include "platforms/import/simgrid/elements.h"

static const char header[] = SIMGRID_PROLOGUE "<platform version=\"4.1\">\n";
static const char footer[] = "  </zone>\n</platform>\n";

/* Cables come in few kinds, and printing numbers is most of the work of writing them. */
typedef struct {
    double value;
    char text[NUMBER_TEXT_BYTES];
} Printed;

typedef struct {
    Text text;
    Printed recent[8];
    size_t printed;
} Writer;

static const char *number_text(Writer *writer, double value) {
    for (size_t i = 0; i < COUNT_OF(writer->recent) && i < writer->printed; i++)
        if (writer->recent[i].value == value)
            return writer->recent[i].text;
    Printed *slot = &writer->recent[writer->printed++ % COUNT_OF(writer->recent)];
    slot->value = value;
    number_exact_text(value, slot->text);
    return slot->text;
}

static void add_attribute(Writer *writer, const char *name, const char *value, const char *unit) {
    text_add(&writer->text, " ");
    text_add(&writer->text, name);
    text_add(&writer->text, "=\"");
    text_add_markup(&writer->text, value);
    text_add(&writer->text, unit);
    text_add(&writer->text, "\"");
}

static void add_property(Writer *writer, const char *before, const char *id, const char *value,
                         const char *after) {
    text_printf(&writer->text, "%s<prop", before);
    add_attribute(writer, "id", id, "");
    add_attribute(writer, "value", value, "");
    text_printf(&writer->text, "/>%s", after);
}

/* A device that is a file is written out, so that the XML stands alone. */
static void inline_devices(Arena *arena, cJSON *holder, const char *file) {
    cJSON *device = json_member(holder, "device");
    bool listed = cJSON_IsArray(device);
    cJSON *entries = cJSON_CreateArray();
    for (const cJSON *entry = listed ? device->child : device; entry;
         entry = listed ? entry->next : NULL) {
        Source whole = {.json = entry, .file = file};
        Error unused;
        if (!(cJSON_IsString(entry) && preset_text("devices", entry->valuestring)))
            preset_resolve(arena, "devices", whole, &whole, &unused);
        cJSON_AddItemToArray(entries, cJSON_Duplicate(whole.json, true));
    }
    if (device)
        json_add_copy(holder, "device", listed ? entries : entries->child);
    cJSON_Delete(entries);
}

static cJSON *domain_sizes(const Fabric *fabric) {
    const int *first_nodes = fabric->platform->domain_first_nodes;
    cJSON *sizes = cJSON_CreateArray();
    for (int end = 1; end <= fabric->node_count; end++)
        if (end == fabric->node_count || first_nodes[end] == end)
            cJSON_AddItemToArray(sizes, cJSON_CreateNumber(end - first_nodes[end - 1]));
    return sizes;
}

/* The platform as it was given, with what its wiring settled. */
static const char *platform_json(Arena *arena, const Fabric *fabric) {
    static const char *const dropped[] = {"import",  "node_import", "description",
                                          "sources", "$schema",     "socket_bandwidth"};
    const Platform *platform = fabric->platform;
    cJSON *json = json_clone(arena, platform->source.json);
    for (size_t i = 0; i < COUNT_OF(dropped); i++)
        cJSON_Delete(cJSON_DetachItemViaPointer(json, json_member(json, dropped[i])));
    inline_devices(arena, json, platform->source.file);
    const cJSON *groups = json_member(json, "node_groups");
    for (cJSON *group = groups ? groups->child : NULL; group; group = group->next)
        inline_devices(arena, group, platform->source.file);
    json_put(json, "nodes", cJSON_CreateNumber(fabric->node_count));
    json_put(json, "gpus_per_node", cJSON_CreateNumber(platform->gpus_per_node));
    json_put(json, "nics_per_node", cJSON_CreateNumber(platform->nics_per_node));
    json_put(json, "domain_gpus", cJSON_CreateNumber(platform->domain_gpus));
    if (platform->domain_first_nodes)
        json_put(json, "domain_nodes", domain_sizes(fabric));
    if (platform->node_import && !platform->links.peer_to_peer) {
        if (!json_given(json, "links"))
            json_put(json, "links", cJSON_CreateObject());
        json_put(json_member(json, "links"), "peer_to_peer", cJSON_CreateFalse());
    }
    json_add_text(json, "scale_up", "%s", scale_up_names[platform->scale_up]);
    import_set_rate(arena, json, "scale_up_bandwidth", platform->scale_up_bytes_per_s);
    if (fabric->switch_ports > 0)
        json_put(json, "switch_ports", cJSON_CreateNumber(fabric->switch_ports));
    return json_print(arena, json, false);
}

static void add_zone_properties(Writer *writer, const Fabric *fabric) {
    Arena *arena = writer->text.arena;
    add_property(writer, "    ", WIRING_PROPERTY, "1", "\n");
    add_property(writer, "    ", PLATFORM_PROPERTY, platform_json(arena, fabric), "\n");
    for (size_t i = fabric->gpu_count; i < fabric->vertices.count; i++) {
        const Vertex *vertex = &fabric->vertices.items[i];
        add_property(writer, "    ", arena_printf(arena, ROUTER_PROPERTY "%s", vertex->name),
                     arena_printf(arena, "%s %d", vertex_kind_names[vertex->kind],
                                  vertex->node < 0 ? vertex->site : vertex->node),
                     "\n");
    }
}

static void add_vertex(Writer *writer, const Fabric *fabric, int index) {
    const Vertex *vertex = &fabric->vertices.items[index];
    text_add(&writer->text, vertex->kind == VERTEX_GPU ? "    <host" : "    <router");
    add_attribute(writer, "id", vertex->name, "");
    if (vertex->kind != VERTEX_GPU) {
        text_add(&writer->text, "/>\n");
        return;
    }
    const double *peaks =
        fabric->platform->devices[platform_device_index(fabric->platform, index)].peak_flops;
    add_attribute(writer, "speed",
                  number_text(writer, fmax(1, fmax(peaks[PRECISION_FP16], peaks[PRECISION_BF16]))),
                  "f");
    add_property(writer, ">", "node", fabric->node_names[vertex->node], "</host>\n");
}

static void add_link(Writer *writer, const Cable *cable, const char *name) {
    text_add(&writer->text, "    <link");
    add_attribute(writer, "id", name, "");
    add_attribute(writer, "bandwidth", number_text(writer, cable->count * cable->bytes_per_s),
                  "Bps");
    add_attribute(writer, "latency", number_text(writer, cable->latency_s), "s");
    add_attribute(writer, "sharing_policy", "SPLITDUPLEX", "");
    add_property(writer, ">", "tier", tier_names[cable->tier], "");
    if (cable->count > 1)
        add_property(writer, "", "cables", number_text(writer, cable->count), "");
    if (cable->count * cable->bytes_per_s / cable->count != cable->bytes_per_s)
        add_property(writer, "", "cable_Bps", number_text(writer, cable->bytes_per_s), "");
    if (cable->taper < 1)
        add_property(writer, "", "taper", number_text(writer, cable->taper), "");
    if (cable->unlimited)
        add_property(writer, "", "unlimited", "yes", "");
    text_add(&writer->text, "</link>\n");
}

static void add_route(Writer *writer, const Fabric *fabric, Cable cable, const char *name) {
    text_add(&writer->text, "    <route");
    add_attribute(writer, "src", fabric->vertices.items[cable.lower].name, "");
    add_attribute(writer, "dst", fabric->vertices.items[cable.upper].name, "");
    text_add(&writer->text, "><link_ctn");
    add_attribute(writer, "id", name, "");
    text_add(&writer->text, " direction=\"UP\"/></route>\n");
}

const char *fabric_xml(Arena *arena, const Fabric *fabric) {
    if (fabric_is_foreign(fabric))
        return simgrid_file_text(arena, fabric->foreign_file, platform_json(arena, fabric));
    Writer writer = {.text = {.arena = arena}};
    text_add(&writer.text, header);
    text_add(&writer.text, "  <zone id=\"fabric\" routing=\"DijkstraCache\">\n");
    add_zone_properties(&writer, fabric);
    for (int vertex = 0; vertex < (int)fabric->vertices.count; vertex++)
        add_vertex(&writer, fabric, vertex);
    const char **names = ARENA_ARRAY(arena, const char *, fabric->cables.count);
    for (size_t i = 0; i < fabric->cables.count; i++) {
        const Cable cable = fabric_cable(fabric, i);
        names[i] = fabric_cable_name(fabric, &cable, arena);
        add_link(&writer, &cable, names[i]);
    }
    for (size_t i = 0; i < fabric->cables.count; i++)
        add_route(&writer, fabric, fabric_cable(fabric, i), names[i]);
    text_add(&writer.text, footer);
    return text_chars(&writer.text);
}
