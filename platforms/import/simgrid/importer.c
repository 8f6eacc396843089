/* SimGrid platform files. One that prerun wrote gives its wiring back; any other is checked, and
 * left to SimGrid to route. */
#include <libxml/parser.h>
#include <stdlib.h>
#include <string.h>

#include "platforms/import/simgrid/readers.h"

static void free_document(void *document) {
    xmlFreeDoc(document);
}

static bool parse(Arena *arena, const char *text, const Import *import, xmlDoc **out, Error *err) {
    if (strstr(text, "<!ENTITY") || strstr(text, "<!ATTLIST"))
        return BAD_INPUT(
            err, import->path, NULL,
            "declares entities or attributes, which are never expanded; write the values out");
    xmlParserCtxt *parser = xmlNewParserCtxt();
    if (!parser)
        return FAILED(err, "cannot start the XML parser");
    int options = XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING | XML_PARSE_IGNORE_ENC |
                  XML_PARSE_BIG_LINES | XML_PARSE_COMPACT;
    const char *start = text + strspn(text, " \t\n");
    *out = xmlCtxtReadMemory(parser, start, (int)strlen(start), NULL, "UTF-8", options);
    const xmlError *problem = xmlCtxtGetLastError(parser);
    bool good = *out && !(problem && problem->level >= XML_ERR_ERROR);
    if (*out)
        arena_defer(arena, free_document, *out);
    if (!good)
        (void)BAD_LINE(err, import, problem ? problem->line : 1, "is not well-formed XML: %s",
                       problem && problem->message ? text_trimmed(arena, problem->message)
                                                   : "it cannot be read");
    xmlFreeParserCtxt(parser);
    return good;
}

static bool read_platform_keys(Arena *arena, const xmlNode *zone, Import *import, Error *err) {
    const char *text = xml_property(zone, PLATFORM_PROPERTY);
    if (*text &&
        !json_parse(arena, text, arena_printf(arena, "%s: " PLATFORM_PROPERTY, import->path),
                    &import->defaults, err))
        return false;
    return cJSON_IsObject(import->defaults) ||
           BAD_INPUT(err, import->path, PLATFORM_PROPERTY, "must hold a platform's JSON object");
}

static bool read_file(Arena *arena, char *text, Import *import, Error *err) {
    xmlDoc *document;
    if (!parse(arena, text, import, &document, err))
        return false;
    const xmlNode *root = xmlDocGetRootElement(document);
    if (!xml_is(root, "platform"))
        return BAD_ELEMENT(err, import, root,
                           "starts with <%.40s>, where a SimGrid file has <platform>",
                           (const char *)root->name);
    const char *version = xml_attribute(root, "version");
    if (*version && strtod(version, NULL) < 4)
        return BAD_INPUT(err, import->path, NULL,
                         "is of version %.20s of SimGrid's format, and version 4 is read; convert "
                         "it with SimGrid's simgrid_update_xml",
                         version);
    const xmlNode *zone = xml_top_zone(document);
    if (zone && !read_platform_keys(arena, zone, import, err))
        return false;
    if (zone && *xml_property(zone, WIRING_PROPERTY))
        return simgrid_read_own(arena, zone, import, err);
    return simgrid_read_foreign(arena, document, import, err);
}

static bool recognise(const char *text) {
    return text[strspn(text, " \t\n")] == '<';
}

const Importer simgrid_importer = {
    .name = "SimGrid XML", .recognise = recognise, .read = read_file};
