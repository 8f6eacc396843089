#include "platforms/xml_write.h"

#include "base/units.h"

static const char header[] = "<?xml version=\"1.0\"?>\n"
                             "<!DOCTYPE platform SYSTEM \"https://simgrid.org/simgrid.dtd\">\n"
                             "<platform version=\"4.1\">\n";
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

static void open_link(Writer *writer, const Cable *cable) {
    text_add(&writer->text, "    <link");
    add_attribute(writer, "id", cable->name, "");
    add_attribute(writer, "bandwidth", number_text(writer, cable->count * cable->bytes_per_s),
                  "Bps");
    add_attribute(writer, "latency", number_text(writer, cable->latency_s), "s");
    add_attribute(writer, "sharing_policy", "SPLITDUPLEX", "");
}

/* Between switches, adaptive routing lists bundles and the others single cables. */
static bool routes_list(const Fabric *fabric, const Cable *cable) {
    if (cable->tier == TIER_SPINE || cable->tier == TIER_CORE)
        return fabric->platform->routing != ROUTING_ADAPTIVE && cable->count == 1;
    return !cable->unlimited;
}

const char *fabric_links_xml(Arena *arena, const Fabric *fabric) {
    Writer writer = {.text = {.arena = arena}};
    text_add(&writer.text, header);
    text_add(&writer.text, "  <zone id=\"fabric\" routing=\"None\">\n");
    for (size_t i = 0; i < fabric->cables.count; i++) {
        if (routes_list(fabric, &fabric->cables.items[i])) {
            open_link(&writer, &fabric->cables.items[i]);
            text_add(&writer.text, "/>\n");
        }
    }
    text_add(&writer.text, footer);
    return text_chars(&writer.text);
}
