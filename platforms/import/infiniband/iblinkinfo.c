/* iblinkinfo's two layouts: ports under the heading of each switch or adapter, and with -l each
 * with its own GUID and description.
 *     LID PORT[  ] ==( 4X 53.125 Gbps Active/  LinkUp)==>  LID PORT[  ] "description" ( )
 * Neither says whether the far end is a switch, so all the lines are read first. */
#include <stdlib.h>
#include <string.h>

#include "base/files/signs.h"
#include "base/files/text.h"
#include "platforms/import/infiniband/subnet.h"

typedef struct {
    const char *guid; /* NULL where it is not printed */
    const char *description;
    int lid, port;
} End;

typedef struct {
    End near, far; /* far.description is NULL for a port that is down */
    bool has_heading, is_of_switch;
    double bytes_per_s;
} PortLine;

typedef LIST(PortLine) PortLines;

/* Takes the description out from between its quotes; the numbers before [ are then the last two. */
static bool read_end(Arena *arena, char *text, End *out) {
    char *opening = strchr(text, '"'), *closing = strrchr(text, '"');
    if (opening && closing > opening) {
        out->description =
            text_trimmed(arena, arena_text(arena, opening + 1, closing - opening - 1));
        memset(opening, ' ', (size_t)(closing + 1 - opening));
    }
    text[strcspn(text, "[")] = '\0';
    TextList words = split_words(arena, text);
    if (words.count < 2)
        return false;
    if (words.count > 2 && strncasecmp(words.items[words.count - 3], "0x", 2) == 0)
        out->guid =
            arena_printf(arena, "%016llx", strtoull(words.items[words.count - 3], NULL, 16));
    out->lid = whole_number(words.items[words.count - 2], UINT16_MAX);
    out->port = whole_number(words.items[words.count - 1], UINT8_MAX);
    return out->lid >= 0 && out->port >= 0;
}

/* `port` comes with what its heading says. */
static bool read_port(Arena *arena, char *line, PortLine *port) {
    char *link = strstr(line, "==("), *far = strstr(link, "==>");
    if (!far)
        return false;
    *link++ = '\0';
    *far = '\0';
    far += strlen("==>");
    port->bytes_per_s = subnet_link_bytes_per_s(link);
    return read_end(arena, line, &port->near) && port->near.description &&
           (strcasestr(link, "Down/") || strstr(far, "Port not available") ||
            (read_end(arena, far, &port->far) && port->far.description));
}

/* "Switch: 0xGUID description:", in old releases without the first colon, or "CA: description:". */
static void read_heading(Arena *arena, char *line, PortLine *heading) {
    line += strspn(line, " \t");
    size_t length = strcspn(line, ": \t");
    static const char *const kinds[] = {"Switch", "CA", "Router", NULL};
    int kind = name_index(arena_text(arena, line, length), kinds);
    if (kind < 0)
        return;
    char *rest = line + length + strspn(line + length, ": \t");
    *heading = (PortLine){.has_heading = true, .is_of_switch = kind == 0};
    if (kind == 0)
        heading->near.guid = arena_printf(arena, "%016llx", strtoull(rest, &rest, 16));
    const char *description = text_trimmed(arena, rest);
    heading->near.description =
        arena_text(arena, description, strlen(description) - text_ends_with(description, ":"));
}

static bool read_ports(Import *import, char *text, PortLines *ports, Error *err) {
    PortLine heading = {0};
    int number = 1;
    for (char *line; (line = next_line(&text)); number++) {
        PortLine port = heading;
        if (!strstr(line, "==("))
            read_heading(import->arena, line, &heading);
        else if (read_port(import->arena, line, &port))
            *LIST_PUSH(import->arena, ports) = port;
        else
            return BAD_LINE(err, import, number,
                            "is not as iblinkinfo prints it; save its output again, unedited");
    }
    return true;
}

/* For a switch that an excerpt does not list, or lists once. Adapters have at most two ports. */
static bool looks_like_switch(End end) {
    static const char *const marks[] = {"MF0;", "SwitchX", "Switch-IB", "SwitchIB", "Quantum"};
    bool looks = end.port > 2;
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        looks |= strstr(end.description, marks[i]) != NULL;
    return looks;
}

/* With no headings, a switch shows by having one GUID for several ports. */
static void tell_switches(Arena *arena, PortLines ports) {
    NameTable guids = {0};
    int *last_port = ARENA_ARRAY(arena, int, ports.count);
    bool *has_several = ARENA_ARRAY(arena, bool, ports.count);
    for (PortLine *port = ports.items; port < ports.items + ports.count; port++) {
        if (port->has_heading || !port->near.guid)
            continue;
        int guid = name_table_add(&guids, arena, port->near.guid);
        has_several[guid] |= last_port[guid] > 0 && last_port[guid] != port->near.port;
        last_port[guid] = port->near.port;
    }
    for (PortLine *port = ports.items; port < ports.items + ports.count; port++)
        if (!port->has_heading && port->near.guid)
            port->is_of_switch = has_several[name_table_find(&guids, port->near.guid)] ||
                                 looks_like_switch(port->near);
}

/* With no subnet manager every LID is 0. */
static const char *address_of(Arena *arena, End end) {
    return end.lid > 0 ? arena_printf(arena, "lid%d", end.lid) : end.description;
}

static bool read_links(Arena *arena, char *text, Import *import, Error *err) {
    PortLines ports = {0};
    if (!read_ports(import, text, &ports, err))
        return false;
    tell_switches(arena, ports);
    Subnet subnet = subnet_new(import);
    NameTable addresses = {0};
    int *switch_at = ARENA_ARRAY(arena, int, ports.count);
    for (const PortLine *port = ports.items; port < ports.items + ports.count; port++) {
        if (!port->is_of_switch)
            continue;
        size_t known = addresses.names.count;
        int index = subnet_switch(&subnet, port->near.guid, port->near.description);
        int address = name_table_add(&addresses, arena, address_of(arena, port->near));
        if ((size_t)address < known && switch_at[address] != index)
            return BAD_INPUT(err, import->path, NULL,
                             "two switches cannot be told apart, as both go by \"%.60s\"; run "
                             "iblinkinfo with a subnet manager up, or give ibnetdiscover's output",
                             addresses.names.items[address]);
        switch_at[address] = index;
    }
    for (const PortLine *port = ports.items; port < ports.items + ports.count; port++) {
        if (!port->is_of_switch || !port->far.description)
            continue;
        const char *address = address_of(arena, port->far);
        int from = subnet_switch(&subnet, port->near.guid, port->near.description);
        if (!subnet_claim_port(&subnet, from, port->near.port))
            continue;
        int listed = name_table_find(&addresses, address);
        if (listed >= 0 || looks_like_switch(port->far))
            subnet_add_trunk(&subnet, from,
                             listed >= 0 ? switch_at[listed]
                                         : subnet_switch(&subnet, address, port->far.description),
                             port->bytes_per_s);
        else
            subnet_add_adapter(&subnet, (AdapterPort){port->far.description, port->far.port, from,
                                                      port->bytes_per_s});
    }
    return subnet_check_size(&subnet, err) && subnet_finish(&subnet, err);
}

const Importer iblinkinfo_importer = {
    .name = "iblinkinfo output", .recognise = looks_like_iblinkinfo, .read = read_links};
