/* ibnetdiscover's two layouts: records of switches and adapters, and with -p one port a line. */
#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/files/paste.h"
#include "base/files/signs.h"
#include "base/files/text.h"
#include "platforms/import/infiniband/subnet.h"

#define GAP "[ \t]+"
#define NUMBER "[0-9]+"
#define GUID "0x([0-9a-f]+)"

enum {
    SWITCH_RECORD,
    SWITCH_PORT,
    PORT_LINE,
    PATTERN_COUNT,
    MAX_GROUPS = 10,
    MAX_LINE_BYTES = 1024
};

static const char *const patterns[PATTERN_COUNT] = {
    /* Switch 65 "S-guid" # "description" ... */
    [SWITCH_RECORD] = "^Switch" GAP NUMBER GAP "\"S-([0-9a-f]+)\"[^\"]*(\"([^\"]*)\")?",
    /* [1] "H-guid"[1](guid) # "description" lid 647 4xNDR */
    [SWITCH_PORT] =
        "^\\[" NUMBER "\\][^\"]*\"([SHR])-([0-9a-f]+)\"\\[(" NUMBER ")\\][^\"]*(\"([^\"]*)\")?(.*)",
    /* SW lid port guid 4x EDR - CA lid port guid ( 'description' - 'description' ) */
    [PORT_LINE] = "^SW" GAP NUMBER GAP NUMBER GAP GUID GAP "([^-]*)-" GAP
                  "(SW|CA|RT)" GAP NUMBER GAP "(" NUMBER ")" GAP GUID "[^']*'(.*)' - '(.*)'",
};

typedef struct {
    Arena *arena;
    Import *import;
    regex_t compiled[PATTERN_COUNT];
    const char *line;
    regmatch_t groups[MAX_GROUPS];
    Subnet subnet;
    int unread;  /* lines of no known form */
    int current; /* the switch whose record this is; -1 in any other */
} Reader;

static bool matches(Reader *reader, int pattern) {
    return regexec(&reader->compiled[pattern], reader->line, MAX_GROUPS, reader->groups, 0) == 0;
}

static const char *group(const Reader *reader, int index) {
    regmatch_t match = reader->groups[index];
    return match.rm_so < 0
               ? ""
               : arena_text(reader->arena, reader->line + match.rm_so, match.rm_eo - match.rm_so);
}

static int switch_index(Reader *reader, const char *guid, const char *description) {
    guid = arena_printf(reader->arena, "%016llx", strtoull(guid, NULL, 16)); /* in any spelling */
    return subnet_switch(&reader->subnet, guid, description);
}

typedef struct {
    char kind; /* 'S' for a switch, 'R' for a router */
    const char *guid, *port, *description, *speed;
} Peer;

static void add_port(Reader *reader, int from, const char *own_port, Peer peer) {
    if (!subnet_claim_port(&reader->subnet, from, (int)strtol(own_port, NULL, 10)))
        return;
    double bytes_per_s = subnet_link_bytes_per_s(peer.speed);
    if (peer.kind == 'S')
        subnet_add_trunk(&reader->subnet, from, switch_index(reader, peer.guid, peer.description),
                         bytes_per_s);
    else if (peer.kind != 'R')
        subnet_add_adapter(
            &reader->subnet,
            (AdapterPort){peer.description, whole_number(peer.port, 255), from, bytes_per_s});
}

/* False for a line about a switch's cable that cannot be read. */
static bool read_line(Reader *reader) {
    const char *line = reader->line;
    if (strlen(line) > MAX_LINE_BYTES)
        return *line == '#';
    if (*line == '[' && reader->current >= 0) {
        if (!matches(reader, SWITCH_PORT))
            return false;
        add_port(reader, reader->current, line + 1,
                 (Peer){*group(reader, 1) & ~0x20, group(reader, 2), group(reader, 3),
                        group(reader, 5), group(reader, 6)});
    } else if (strncasecmp(line, "Switch", 6) == 0 && (line[6] == ' ' || line[6] == '\t')) {
        if (!matches(reader, SWITCH_RECORD))
            return false;
        reader->current = switch_index(reader, group(reader, 1), group(reader, 3));
    } else if (strncasecmp(line, "SW", 2) == 0 && strchr(line, '(') && !strchr(line, '=')) {
        if (!matches(reader, PORT_LINE))
            return false;
        const char *lid = line + strcspn(line, "0123456789");
        add_port(reader, switch_index(reader, group(reader, 1), group(reader, 6)),
                 lid + strspn(lid, "0123456789"),
                 (Peer){*group(reader, 3) & ~0x20, group(reader, 5), group(reader, 4),
                        group(reader, 7), group(reader, 2)});
    } else if (strncasecmp(line, "Ca", 2) == 0 || strncasecmp(line, "Rt", 2) == 0 ||
               strncasecmp(line, "Hca", 3) == 0) {
        reader->current = -1;
    } else if (reader->subnet.network->switches.count > 0 && *line && !strchr("#[", *line) &&
               !strchr(line, '=') && strncasecmp(line, "SW ", 3) != 0) {
        reader->unread++;
    }
    return true;
}

static bool read_lines(Reader *reader, char *text, Error *err) {
    int number = 1, first_unread = 0;
    for (char *line; (line = next_line(&text)); number++) {
        reader->line = line + strspn(line, " \t");
        if (!read_line(reader))
            return BAD_LINE(err, reader->import, number,
                            "is not as ibnetdiscover prints it; save its output again, unedited");
        if (reader->unread > 0 && first_unread == 0)
            first_unread = number;
        if (!subnet_check_size(&reader->subnet, err))
            return false;
    }
    if (reader->unread > 0)
        import_warn(reader->import,
                    "Lines that are not ibnetdiscover's are skipped: %d, from line %d on.",
                    reader->unread, first_unread);
    return true;
}

static void free_pattern(void *pattern) {
    regfree(pattern);
}

static bool read_subnet(Arena *arena, char *text, Import *import, Error *err) {
    Reader *reader = ARENA_NEW(arena, Reader);
    *reader =
        (Reader){.arena = arena, .import = import, .subnet = subnet_new(import), .current = -1};
    for (int i = 0; i < PATTERN_COUNT; i++) {
        if (regcomp(&reader->compiled[i], patterns[i], REG_EXTENDED | REG_ICASE) != 0)
            return FAILED(err, "cannot compile the patterns for ibnetdiscover");
        arena_defer(arena, free_pattern, &reader->compiled[i]);
    }
    paste_blank_frame(text);
    return read_lines(reader, text, err) && subnet_finish(&reader->subnet, err);
}

const Importer ibnetdiscover_importer = {
    .name = "ibnetdiscover output", .recognise = looks_like_ibnetdiscover, .read = read_subnet};
