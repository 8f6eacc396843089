/* Slurm's topology.conf, and what `scontrol show topology` prints of it. */
#include <string.h>

#include "base/files/paste.h"
#include "base/files/signs.h"
#include "base/files/text.h"
#include "platforms/import/slurm/tree.h"

/* Splits at spaces, but for those around = or after a comma, and drops quotes. */
static TextList split_settings(Arena *arena, char *line) {
    char *out = line;
    for (const char *in = line; *in && *in != '#';) {
        size_t gap = strspn(in, " \t");
        bool joins = in[gap] == '=' || (out > line && strchr("=,", out[-1]));
        if (gap > 0 ? !joins : *in != '"')
            *out++ = *in;
        in += gap > 0 ? gap : 1;
    }
    *out = '\0';
    return split_words(arena, line);
}

static bool read_line(Import *import, SlurmTree *tree, char *text, int line, Error *err) {
    static const char *const keys[] = {"SwitchName", "BlockName",  "Nodes", "Switches",
                                       "LinkSpeed",  "BlockSizes", NULL};
    enum { SWITCH_NAME, BLOCK_NAME, NODES, SWITCHES };
    static const char *const shown_keys[] = {"Level", "BlockIndex", "BlockSize", NULL};
    Arena *arena = import->arena;
    TextList words = split_settings(arena, text);
    SlurmEntry entry = {.where = arena_printf(arena, "line %d", line)};
    bool is_shown = false;
    for (size_t i = 0; i < words.count; i++) {
        const char *equals = strchr(words.items[i], '=');
        const char *name = equals ? arena_text(arena, words.items[i], equals - words.items[i]) : "";
        const char *value = equals ? equals + 1 : "";
        int key = name_index(name, keys);
        if (names_match(name, "RingName"))
            return slurm_refuse_switchless(import, entry.where, "ring", err);
        if (names_match(name, "TorusName"))
            return slurm_refuse_switchless(import, entry.where, "torus", err);
        if (names_match(name, "AggregatedBlock"))
            return true;
        is_shown |= name_index(name, shown_keys) >= 0;
        if (key < 0 && name_index(name, shown_keys) < 0)
            return BAD_LINE(err, import, line,
                            "\"%.60s\" is not a setting; write KEY=VALUE with %s", words.items[i],
                            names_text(arena, keys));
        entry.name = key == SWITCH_NAME || key == BLOCK_NAME ? value : entry.name;
        entry.is_block |= key == BLOCK_NAME;
        if ((key == NODES || key == SWITCHES) && strcmp(value, "(null)") != 0)
            *LIST_PUSH(arena, key == NODES ? &entry.nodes : &entry.children) = value;
    }
    if (is_shown && entry.children.count > 0)
        entry.nodes.count = 0; /* scontrol lists all the nodes below an upper switch */
    return (!entry.name && entry.nodes.count + entry.children.count == 0) ||
           slurm_tree_add(tree, entry, err);
}

static bool read_conf(Arena *arena, char *text, Import *import, Error *err) {
    (void)arena;
    SlurmTree *tree = slurm_tree_new(import);
    paste_blank_frame(text);
    for (char *fold = text; (fold = strstr(fold, "\\\n"));)
        fold[0] = fold[1] = ' ';
    int number = 1;
    for (char *line; (line = next_line(&text)); number++)
        if (!read_line(import, tree, line, number, err))
            return false;
    return slurm_tree_finish(tree, err);
}

const Importer slurm_importer = {.name = "Slurm topology.conf",
                                 .recognise = looks_like_slurm_conf,
                                 .read = read_conf,
                                 .takes_oversubscription = true};
