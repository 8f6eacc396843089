#include "platforms/import/simgrid/service.h"

#include <string.h>

#include "base/units.h"

/* Batsim marks them with a role, and its first scheduler's host only by its name. */
bool is_service_host(const xmlNode *element, const char *name) {
    static const char *const roles[] = {"master",  "storage",    "login",      "frontend", "head",
                                        "service", "controller", "management", NULL};
    static const char *const names[] = {"master_host", "login", "frontend", "storage", "nfs"};
    double speed;
    bool is = name_index(xml_property(element, "role"), roles) >= 0 ||
              (number_scan(xml_attribute(element, "speed"), &speed) && speed == 0);
    for (size_t i = 0; i < COUNT_OF(names) && !*xml_property(element, "role"); i++)
        is |= strncasecmp(name, names[i], strlen(names[i])) == 0;
    return is;
}

static bool is_loop(const xmlNode *element) {
    return xml_is(element, "route") &&
           strcmp(xml_attribute(element, "src"), xml_attribute(element, "dst")) == 0;
}

/* libxml2 has limited the depth. */
static void list_links(Arena *arena, const xmlNode *parent, const NameTable *ends, NameTable *out) {
    for (const xmlNode *child = parent->children; child; child = child->next) {
        if (xml_is(child, "link_ctn"))
            name_table_add(out, arena, arena_printf(arena, "%s", xml_attribute(child, "id")));
        else if (child->type == XML_ELEMENT_NODE && !is_loop(child) &&
                 name_table_find(ends, xml_attribute(child, "src")) < 0 &&
                 name_table_find(ends, xml_attribute(child, "dst")) < 0)
            list_links(arena, child, ends, out);
    }
}

NameTable links_between_others(Arena *arena, const xmlNode *root, const NameTable *hosts) {
    NameTable links = {0};
    list_links(arena, root, hosts, &links);
    return links;
}

static void drop(xmlNode *element) {
    xmlUnlinkNode(element);
    xmlFreeNode(element);
}

static void drop_loops(Arena *arena, xmlNode *parent, NameTable *looped) {
    for (xmlNode *child = parent->children, *next; child; child = next) {
        next = child->next;
        if (is_loop(child)) {
            list_links(arena, child, &(NameTable){0}, looped);
            drop(child);
        } else if (child->type == XML_ELEMENT_NODE) {
            drop_loops(arena, child, looped);
        }
    }
}

static void drop_links(xmlNode *parent, const NameTable *looped, const NameTable *crossed) {
    for (xmlNode *child = parent->children, *next; child; child = next) {
        next = child->next;
        const char *id = xml_is(child, "link") ? xml_attribute(child, "id") : NULL;
        if (id && name_table_find(crossed, id) < 0 &&
            (name_table_find(looped, id) >= 0 || strcasestr(id, "loopback")))
            drop(child);
        else if (child->type == XML_ELEMENT_NODE)
            drop_links(child, looped, crossed);
    }
}

void drop_loopbacks(Arena *arena, xmlNode *root) {
    NameTable looped = {0};
    drop_loops(arena, root, &looped);
    NameTable crossed = links_between_others(arena, root, &(NameTable){0});
    drop_links(root, &looped, &crossed);
}
