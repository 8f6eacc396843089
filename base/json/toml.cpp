extern "C" {
#include "base/json/toml.h"

#include "base/json/json.h"
}

#include <algorithm>
#include <cmath>
#include <sstream>
#include <string_view>

#include <toml++/toml.h>

namespace {

/* toml++ limits the nesting of brackets, but recurses once for each dot of a key. */
constexpr int max_dots = 10000;
constexpr int max_nesting = 64;

cJSON *scalar_json(const toml::node &node) {
    if (const auto *flag = node.as_boolean())
        return cJSON_CreateBool(flag->get());
    if (const auto *whole = node.as_integer())
        return cJSON_CreateNumber(static_cast<double>(whole->get()));
    if (const auto *real = node.as_floating_point(); real && std::isfinite(real->get()))
        return cJSON_CreateNumber(real->get());
    if (const auto *text = node.as_string())
        return cJSON_CreateString(text->get().c_str());
    std::ostringstream written;
    written << toml::toml_formatter(node);
    return cJSON_CreateString(written.str().c_str());
}

cJSON *node_json(const toml::node &node, int depth, bool *too_deep) {
    *too_deep = *too_deep || depth > max_nesting;
    if (*too_deep)
        return cJSON_CreateNull();
    if (const auto *table = node.as_table()) {
        cJSON *object = cJSON_CreateObject();
        for (const auto &[key, value] : *table)
            cJSON_AddItemToObject(object, key.data(), node_json(value, depth + 1, too_deep));
        return object;
    }
    if (const auto *array = node.as_array()) {
        cJSON *list = cJSON_CreateArray();
        for (const toml::node &item : *array)
            cJSON_AddItemToArray(list, node_json(item, depth + 1, too_deep));
        return list;
    }
    return scalar_json(node);
}

} // namespace

bool toml_parse(Arena *arena, const char *text, const char *file, cJSON **out, Error *err) {
    std::string_view whole(text);
    if (std::count(whole.begin(), whole.end(), '.') > max_dots)
        return BAD_INPUT(err, file, nullptr,
                         "has more than %d dots, the limit for TOML; keep only the settings",
                         max_dots);
    bool too_deep = false;
    try {
        *out = json_adopt(arena, node_json(toml::parse(whole), 0, &too_deep));
    } catch (const toml::parse_error &fault) {
        return BAD_INPUT(err, file, arena_printf(arena, "line %u", fault.source().begin.line),
                         "not valid TOML: %s", fault.what());
    }
    return !too_deep ||
           BAD_INPUT(err, file, nullptr, "is nested deeper than the limit of %d levels; flatten it",
                     max_nesting);
}
