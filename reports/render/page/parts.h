/* The parts of a page, other than its figures. */
#pragma once

#include "reports/render/blocks.h"

/* Adds the text as text. A browser would break a line inside "--set" or "->", so those are kept
 * whole. */
void page_add_words(Text *page, const char *text);
void page_add_table(Text *page, const Table *table);
/* Explains the terms that the page uses from byte `start` on. */
void page_add_glossary(Text *page, size_t start);
