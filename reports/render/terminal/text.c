#include "reports/render/terminal/parts.h"

#include <string.h>

#include "reports/render.h"
#include "reports/render/columns.h"

typedef struct {
    Text text;
    bool colour;
} Screen;

static const char bold[] = "1", bold_cyan[] = "1;36", yellow[] = "33";

static void add_styled(Screen *screen, const char *style, const char *lead, const char *chars) {
    if (screen->colour)
        text_printf(&screen->text, "\033[%sm", style);
    text_add_wrapped(&screen->text, lead, chars);
    if (screen->colour) {
        screen->text.length--;
        text_add(&screen->text, "\033[0m\n");
    }
}

static void add_gap(Screen *screen) {
    if (screen->text.length > 0)
        text_add(&screen->text, "\n");
}

/* The widest label among the facts next to this one. */
static size_t label_columns(const Document *document, size_t index) {
    const Block *blocks = document->blocks.items;
    while (index > 0 && blocks[index - 1].kind == BLOCK_FACT)
        index--;
    size_t widest = 0;
    for (; index < document->blocks.count && blocks[index].kind == BLOCK_FACT; index++)
        if (!blocks[index].page_only && columns_of(blocks[index].label) > widest)
            widest = columns_of(blocks[index].label);
    return widest;
}

static void add_fact(Text *text, const Block *fact, size_t label_width) {
    enum { WIDEST_LABEL = 48 };
    TextList label = wrap_lines(text->arena, fact->label, WIDEST_LABEL);
    for (size_t i = 0; i + 1 < label.count; i++)
        text_printf(text, "  %s\n", label.items[i]);
    const char *last = padded(text->arena, label.items[label.count - 1],
                              label_width < WIDEST_LABEL ? label_width : WIDEST_LABEL, false);
    text_add_wrapped(text, arena_printf(text->arena, "  %s  ", last), fact->text);
}

/* A command that is too wide goes on after a backslash, so that it can still be copied. */
static void add_code_line(Text *text, const char *line) {
    size_t room = TERMINAL_COLUMNS - 10;
    text_add(text, "    ");
    while (columns_of(line) > room + 2 && !strpbrk(line, "'\"")) {
        const char *cut = NULL;
        for (const char *flag = line;
             (flag = strstr(flag + 1, " --")) && (!cut || flag < line + room);)
            cut = flag;
        if (!cut)
            break;
        text_printf(text, "%.*s \\\n        ", (int)(cut - line), line);
        line = cut + 1;
    }
    text_printf(text, "%s\n", line);
}

static void add_block(Screen *screen, const Document *document, size_t index) {
    const Block *block = &document->blocks.items[index];
    Text *text = &screen->text;
    if (block->kind == BLOCK_HEADING)
        add_styled(screen, bold_cyan, "", block->text);
    else if (block->kind == BLOCK_PARAGRAPH)
        text_add_wrapped(text, "", block->text);
    else if (block->kind == BLOCK_BULLET)
        text_add_wrapped(text, "  - ", block->text);
    else if (block->kind == BLOCK_FACT)
        add_fact(text, block, label_columns(document, index));
    else if (block->kind == BLOCK_TABLE && !block->table->csv_only)
        terminal_table(text, block->table);
    else if (block->kind == BLOCK_CHART)
        terminal_band(text, block->chart);
    else if (block->kind == BLOCK_CODE) {
        TextList lines = wrap_lines(text->arena, block->text, strlen(block->text));
        for (size_t i = 0; i < lines.count; i++)
            add_code_line(text, lines.items[i]);
    }
}

static bool needs_gap(BlockKind before, BlockKind kind) {
    if (kind == BLOCK_HEADING)
        return true;
    if (before == BLOCK_HEADING || kind == BLOCK_CODE)
        return false;
    if (kind == BLOCK_BULLET)
        return before != BLOCK_BULLET && before != BLOCK_PARAGRAPH && before != BLOCK_CODE;
    return kind != BLOCK_FACT || before != BLOCK_FACT;
}

static void add_blocks(Screen *screen, const Document *document) {
    BlockKind before = BLOCK_TABLE;
    for (size_t i = 0; i < document->blocks.count; i++) {
        const Block *block = &document->blocks.items[i];
        Screen drawn = {.text = {.arena = document->arena}, .colour = screen->colour};
        if (!block->page_only)
            add_block(&drawn, document, i);
        if (drawn.text.length == 0)
            continue;
        if (needs_gap(before, block->kind))
            add_gap(screen);
        text_add(&screen->text, text_chars(&drawn.text));
        before = block->kind;
    }
}

const char *document_text(const Document *document, bool colour) {
    Screen screen = {.text = {.arena = document->arena}, .colour = colour};
    if (*document->title)
        add_styled(&screen, bold_cyan, "", document->title);
    if (*document->finding) {
        add_gap(&screen);
        add_styled(&screen, bold, "", document->finding);
    }
    add_blocks(&screen, document);
    if (document->assumptions.count > 0) {
        add_gap(&screen);
        add_styled(&screen, bold_cyan, "", "Assumptions");
    }
    for (size_t i = 0; i < document->assumptions.count; i++)
        text_add_wrapped(&screen.text, "  - ", document->assumptions.items[i]);
    if (document->warnings.count > 0)
        add_gap(&screen);
    for (size_t i = 0; i < document->warnings.count; i++)
        add_styled(&screen, yellow, "Warning: ", document->warnings.items[i]);
    return text_chars(&screen.text);
}
