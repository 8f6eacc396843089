/* Checks a SimGrid file that prerun did not write, since SimGrid aborts on a bad one, and lists its
 * hosts. Each host is a node with one NIC. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "platforms/import/name_table.h"
#include "platforms/import/simgrid/readers.h"
#include "platforms/import/simgrid/service.h"

/* Full zones keep a table of all pairs, and Floyd's takes cubic time to fill. */
enum {
    MAX_HOSTS = 1 << 16,
    MAX_LINKS = 1 << 20,
    MAX_FULL_ZONE = 8192,
    MAX_FLOYD_ZONE = 1024,
    MAX_PARAMETERS = 64
};

typedef struct {
    Arena *arena;
    Import *import;
    ForeignFile *file;
    NameTable hosts;
    NameTable services; /* those of the hosts that get no rank */
    LIST(Cable) rates;  /* a cluster's own link has TIER_NIC, and the name of its last host */
    double links;       /* a split-duplex one counts once */
    bool dropped;
} Survey;

static bool add_host(Survey *survey, const xmlNode *element, const char *name, Error *err) {
    size_t known = survey->hosts.names.count;
    if (known == MAX_HOSTS)
        return BAD_ELEMENT(err, survey->import, element,
                           "the file has more than %d hosts; describe so large a cluster in JSON",
                           MAX_HOSTS);
    if (is_service_host(element, name))
        name_table_add(&survey->services, survey->arena, name);
    return name_table_add(&survey->hosts, survey->arena, name) == (int)known ||
           BAD_ELEMENT(err, survey->import, element, "host %.80s is defined twice; rename one",
                       name);
}

static bool count_links(Survey *survey, const xmlNode *element, double links, Error *err) {
    survey->links += links;
    return survey->links <= MAX_LINKS ||
           BAD_ELEMENT(err, survey->import, element,
                       "the file has more than %d links; describe so large a cluster in JSON",
                       MAX_LINKS);
}

static bool add_rate(Survey *survey, const xmlNode *element, const char *bandwidth,
                     const char *latency, Tier tier, Error *err) {
    Cable *rate = LIST_PUSH(survey->arena, &survey->rates);
    rate->tier = tier;
    rate->name = tier == TIER_NIC ? survey->hosts.names.items[survey->hosts.names.count - 1]
                                  : xml_attribute(element, "id");
    return xml_bandwidth(survey->import, element, bandwidth, &rate->bytes_per_s, err) &&
           xml_latency(survey->import, element, latency, &rate->latency_s, err);
}

static bool add_numbered_hosts(Survey *survey, const xmlNode *element, Error *err) {
    const char *radical = xml_attribute(element, "radical");
    char *end;
    for (const char *at = radical;; at = end + 1) {
        long first = strtol(at, &end, 10), last = first;
        bool good = end != at && first >= 0;
        if (*end == '-')
            last = strtol(end + 1, &end, 10);
        if (!good || last < first || last > INT32_MAX || (*end && *end != ','))
            return BAD_ELEMENT(err, survey->import, element,
                               "radical=\"%.60s\" is not a list of ranges, such as 0-15,20",
                               radical);
        for (long number = first; number <= last; number++)
            if (!add_host(survey, element,
                          arena_printf(survey->arena, "%s%ld%s", xml_attribute(element, "prefix"),
                                       number, xml_attribute(element, "suffix")),
                          err))
                return false;
        if (!*end)
            return true;
    }
}

typedef struct {
    double hosts, links;
    double switches[3]; /* leaves, spines and the tiers above */
} ClusterSize;

/* levels; children; parents; parallel links */
static ClusterSize fat_tree_size(const double *numbers, int count) {
    int levels = (count - 1) / 3;
    if (numbers[0] != levels || count != 1 + 3 * levels)
        return (ClusterSize){0};
    const double *children = numbers + 1, *parents = children + levels,
                 *parallel = parents + levels;
    ClusterSize size = {.hosts = 1};
    for (int level = 0; level < levels; level++)
        size.hosts *= children[level];
    double below = size.hosts;
    for (int level = 0; level < levels; level++) {
        size.links += below * parents[level] * parallel[level];
        below *= parents[level] / children[level];
        size.switches[level < 2 ? level : 2] += below;
    }
    return size;
}

/* Groups, chassis and routers, each with the width of its links; then hosts on a router. */
static ClusterSize dragonfly_size(const double *numbers) {
    double groups = numbers[0], chassis = numbers[2], blades = numbers[4];
    double routers = groups * chassis * blades, hosts = routers * numbers[6];
    double links = hosts + routers * (chassis - 1 + blades - 1) / 2 + groups * (groups - 1) / 2;
    return (ClusterSize){hosts, links, {routers}};
}

static ClusterSize cluster_size(const xmlNode *cluster, double listed_hosts) {
    double numbers[MAX_PARAMETERS] = {0};
    int count = 0;
    char *end;
    for (const char *at = xml_attribute(cluster, "topo_parameters"); *at && count < MAX_PARAMETERS;
         at = end + (*end != '\0'))
        if ((numbers[count++] = (double)strtol(at, &end, 10)) < 1)
            return (ClusterSize){0};
    const char *topology = xml_attribute(cluster, "topology");
    if (strcmp(topology, "FAT_TREE") == 0)
        return fat_tree_size(numbers, count);
    if (strcmp(topology, "DRAGONFLY") == 0)
        return count == 7 ? dragonfly_size(numbers) : (ClusterSize){0};
    if (strcmp(topology, "TORUS") != 0) {
        bool backbone = *xml_attribute(cluster, "bb_bw");
        return (ClusterSize){listed_hosts, listed_hosts + backbone, {1}};
    }
    double hosts = count > 0;
    for (int i = 0; i < count; i++)
        hosts *= numbers[i];
    return (ClusterSize){.hosts = hosts, .links = hosts * count};
}

static bool add_cluster(Survey *survey, const xmlNode *cluster, Error *err) {
    size_t before = survey->hosts.names.count;
    if (!add_numbered_hosts(survey, cluster, err) ||
        !add_rate(survey, cluster, "bw", "lat", TIER_NIC, err))
        return false;
    double listed = (double)(survey->hosts.names.count - before);
    ClusterSize size = cluster_size(cluster, listed);
    if (size.hosts != listed)
        return BAD_ELEMENT(err, survey->import, cluster,
                           "topo_parameters=\"%.60s\" must describe the %g hosts of `radical`",
                           xml_attribute(cluster, "topo_parameters"), listed);
    if (!count_links(survey, cluster, size.links, err))
        return false;
    survey->file->leaves += (int)lround(size.switches[0]);
    survey->file->spines += (int)lround(size.switches[1]);
    survey->file->cores += (int)lround(size.switches[2]);
    return true;
}

static bool check_zone(Survey *survey, const xmlNode *zone, Error *err) {
    const char *routing = xml_attribute(zone, "routing");
    int members = 0, most = names_match(routing, "Floyd")  ? MAX_FLOYD_ZONE
                            : names_match(routing, "Full") ? MAX_FULL_ZONE
                                                           : INT32_MAX;
    static const char *const kinds[] = {"host", "peer", "router", "zone", "AS", "cluster", NULL};
    for (const xmlNode *child = zone->children; child; child = child->next)
        members +=
            child->type == XML_ELEMENT_NODE && name_index((const char *)child->name, kinds) >= 0;
    if (names_match(routing, "Vivaldi") || names_match(routing, "Wifi"))
        return BAD_ELEMENT(
            err, survey->import, zone,
            "routing=\"%s\" has no cables to share; use Full, Floyd, Dijkstra, Cluster "
            "or a <cluster>",
            routing);
    return members <= most ||
           BAD_ELEMENT(err, survey->import, zone,
                       "a %s zone may have at most %d members; use routing=\"DijkstraCache\"",
                       routing, most);
}

/* Profiles name other files. */
static void drop_profiles(Survey *survey, xmlNode *element) {
    for (xmlAttr *attribute = element->properties, *next; attribute; attribute = next) {
        next = attribute->next;
        if (text_ends_with((const char *)attribute->name, "file")) {
            xmlRemoveProp(attribute);
            survey->dropped = true;
        }
    }
}

static bool survey_element(Survey *survey, xmlNode *element, Error *err) {
    if (xml_is(element, "include"))
        return BAD_ELEMENT(err, survey->import, element,
                           "<include> is not followed; paste that file's content in");
    drop_profiles(survey, element);
    if (xml_is(element, "host") || xml_is(element, "peer"))
        return add_host(survey, element, xml_attribute(element, "id"), err);
    if (xml_is(element, "cluster") || xml_is(element, "cabinet"))
        return add_cluster(survey, element, err);
    if (xml_is(element, "link") || xml_is(element, "backbone"))
        return count_links(survey, element, 1, err) &&
               add_rate(survey, element, "bandwidth", "latency", TIER_SPINE, err);
    survey->file->leaves += xml_is(element, "router");
    return !(xml_is(element, "zone") || xml_is(element, "AS")) || check_zone(survey, element, err);
}

/* libxml2 has limited the depth. */
static bool survey_children(Survey *survey, xmlNode *parent, Error *err) {
    static const char *const unused[] = {"config", "random",  "trace", "trace_connect",
                                         "actor",  "process", NULL};
    for (xmlNode *child = parent->children, *next; child; child = next) {
        next = child->next;
        bool element = child->type == XML_ELEMENT_NODE;
        if (element ? name_index((const char *)child->name, unused) >= 0
                    : child->type != XML_TEXT_NODE && child->type != XML_COMMENT_NODE) {
            survey->dropped |= element;
            xmlUnlinkNode(child);
            xmlFreeNode(child);
        } else if (element &&
                   (!survey_element(survey, child, err) || !survey_children(survey, child, err))) {
            return false;
        }
    }
    return true;
}

/* Stands for the whole network until fabric_load has listed its links. */
static void wire_foreign(Wiring *wiring, const Import *import) {
    wiring->fabric->foreign_file = import->data;
    wiring_add_switch(wiring, VERTEX_GATEWAY, "network");
}

/* A file with nothing else, as when no host is given a speed, keeps them all. */
static TextList compute_nodes(Survey *survey) {
    size_t services = survey->services.names.count;
    if (services == survey->hosts.names.count)
        survey->services = (NameTable){0};
    else if (services > 0)
        import_warn(survey->import,
                    "Hosts that have no speed, or whose role or name is that of a service, get no "
                    "GPUs: %.80s%s. To keep one, give it a speed and the role \"compute_node\".",
                    survey->services.names.items[0],
                    services > 1 ? arena_printf(survey->arena, " and %zu more", services - 1) : "");
    TextList nodes = {0};
    for (size_t i = 0; i < survey->hosts.names.count; i++)
        if (name_table_find(&survey->services, survey->hosts.names.items[i]) < 0)
            *LIST_PUSH(survey->arena, &nodes) = survey->hosts.names.items[i];
    return nodes;
}

/* Of the links that do more than reach a service. */
static double usual_nic_bytes_per_s(Survey *survey, const xmlNode *root) {
    NameTable routed = links_between_others(survey->arena, root, &(NameTable){0});
    NameTable needed = links_between_others(survey->arena, root, &survey->services);
    Cable *rates = survey->rates.items;
    for (size_t i = 0; i < survey->rates.count && survey->services.names.count > 0; i++)
        if (rates[i].tier == TIER_NIC
                ? name_table_find(&survey->services, rates[i].name) >= 0
                : needed.names.count > 0 && name_table_find(&routed, rates[i].name) >= 0 &&
                      name_table_find(&needed, rates[i].name) < 0)
            rates[i].bytes_per_s = 0;
    double usual = usual_bytes_per_s(rates, survey->rates.count, TIER_NIC);
    return usual > 0 ? usual : usual_bytes_per_s(rates, survey->rates.count, TIER_SPINE);
}

bool simgrid_read_foreign(Arena *arena, xmlDoc *document, Import *import, Error *err) {
    Survey survey = {.arena = arena, .import = import, .file = ARENA_NEW(arena, ForeignFile)};
    survey.file->document = document;
    drop_loopbacks(arena, xmlDocGetRootElement(document));
    if (!survey_children(&survey, xmlDocGetRootElement(document), err) ||
        !import_check_size(import, survey.file->leaves + survey.file->spines + survey.file->cores,
                           0, err))
        return false;
    if (survey.hosts.names.count == 0)
        return BAD_INPUT(err, import->path, NULL,
                         "has no hosts; add a <cluster>, or a <zone> with <host> elements");
    if (survey.dropped)
        import_warn(import,
                    "Its settings, actors and availability profiles are ignored; give faults in a "
                    "scenario.");
    import->node_names = compute_nodes(&survey);
    import->nic_bytes_per_s = usual_nic_bytes_per_s(&survey, xmlDocGetRootElement(document));
    import->data = survey.file;
    import->foreign = true;
    json_add_text(import->facts, "routing", "static");
    import->wire = wire_foreign;
    cJSON_AddNumberToObject(import->facts, "nodes", (double)import->node_names.count);
    cJSON_AddNumberToObject(import->facts, "nics_per_node", survey.rates.count > 0);
    return true;
}
