#include <string.h>

#include "base/embedded.h"
#include "reports/render.h"
#include "reports/render/page/figures.h"
#include "reports/render/page/parts.h"

void page_add_words(Text *page, const char *text) {
    enum { LONGEST_OPTION = 26 };
    const char *written = text;
    for (const char *dash = text; (dash = strchr(dash, '-')); dash++) {
        size_t length = strspn(dash, "->abcdefghijklmnopqrstuvwxyz");
        if (length < 2 || length > LONGEST_OPTION || (dash > text && !strchr(" (", dash[-1])))
            continue;
        text_add_markup(page, arena_text(page->arena, written, (size_t)(dash - written)));
        text_add(page, "<span>");
        text_add_markup(page, arena_text(page->arena, dash, length));
        text_add(page, "</span>");
        written = dash + length;
    }
    text_add_markup(page, written);
}

static void add_element(Text *page, const char *tag, const char *attributes, const char *content) {
    text_printf(page, "<%s%s>", tag, attributes);
    page_add_words(page, content);
    text_printf(page, "</%s>\n", tag);
}

/* Prose, in which `backquotes` mark code. */
static void add_prose(Text *page, const char *tag, const char *attributes, const char *prose) {
    text_printf(page, "<%s%s>", tag, attributes);
    for (const char *open, *close; (open = strchr(prose, '`')) && (close = strchr(open + 1, '`'));
         prose = close + 1) {
        page_add_words(page, arena_text(page->arena, prose, (size_t)(open - prose)));
        text_add(page, "<code>");
        page_add_words(page, arena_text(page->arena, open + 1, (size_t)(close - open - 1)));
        text_add(page, "</code>");
    }
    page_add_words(page, prose);
    text_printf(page, "</%s>\n", tag);
}

static void add_block(Text *page, const Block *block) {
    switch (block->kind) {
    case BLOCK_HEADING:
        add_element(page, "h2", "", block->text);
        break;
    case BLOCK_CAPTION:
        add_element(page, "h3", "", block->text);
        break;
    case BLOCK_PARAGRAPH:
    case BLOCK_BULLET:
        add_prose(page, block->kind == BLOCK_BULLET ? "li" : "p", "", block->text);
        break;
    case BLOCK_FACT:
        add_element(page, "dt", "", block->label);
        add_prose(page, "dd", "", block->text);
        break;
    case BLOCK_CODE:
        add_element(page, "pre", "", block->text);
        break;
    case BLOCK_TABLE:
        if (!block->table->csv_only)
            page_add_table(page, block->table);
        break;
    case BLOCK_CHART:
        figure_chart(page, block->chart);
        break;
    case BLOCK_BARS:
        figure_bars(page, block->chart);
        break;
    case BLOCK_TIMELINE:
        figure_timeline(page, block->json);
        break;
    case BLOCK_CONGESTION:
        figure_congestion(page, block->json);
        break;
    case BLOCK_FABRIC:
        figure_fabric(page, block->json);
        break;
    }
}

static void add_blocks(Text *page, const Document *document) {
    const Block *blocks = document->blocks.items;
    for (size_t i = 0; i < document->blocks.count; i++) {
        BlockKind kind = blocks[i].kind;
        const char *list = kind == BLOCK_BULLET ? "ul" : kind == BLOCK_FACT ? "dl" : NULL;
        if (list && (i == 0 || blocks[i - 1].kind != kind))
            text_printf(page, "<%s>\n", list);
        add_block(page, &blocks[i]);
        if (list && (i + 1 == document->blocks.count || blocks[i + 1].kind != kind))
            text_printf(page, "</%s>\n", list);
    }
}

static void add_notes(Text *page, const char *heading, const char *name, TextList notes) {
    if (notes.count == 0)
        return;
    text_printf(page, "<section class=\"%s\"><h2>%s</h2><ul>\n", name, heading);
    for (size_t i = 0; i < notes.count; i++)
        add_prose(page, "li", "", notes.items[i]);
    text_add(page, "</ul></section>\n");
}

const char *document_html(const Document *document, const char *command_line) {
    Text page = {.arena = document->arena};
    text_add(&page, "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n");
    text_add(&page, "<title>");
    text_add_markup(&page, *document->title ? document->title : "prerun");
    text_printf(&page, "</title>\n<style>\n%s</style>\n</head>\n<body>\n<main>\n",
                embedded_text("reports/assets/report.css"));
    size_t body_start = page.length;
    add_element(&page, "h1", "", document->title);
    if (*document->finding)
        add_prose(&page, "p", " class=\"finding\"", document->finding);
    add_notes(&page, "Warnings", "warnings", document->warnings);
    add_blocks(&page, document);
    page_add_glossary(&page, body_start);
    add_notes(&page, "Assumptions", "assumptions", document->assumptions);
    text_add(&page, "<footer><p>Written by prerun " PRERUN_VERSION
                    ", a simulator. This command gives the same result again:</p>\n");
    add_element(&page, "pre", "", command_line);
    text_add(&page, "</footer>\n</main>\n</body>\n</html>\n");
    return text_as_utf8(document->arena, text_chars(&page));
}
