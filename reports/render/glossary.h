/* The page goes to people who have never run prerun, so it explains the terms that it uses. */
#pragma once

#include "base/text.h"

/* Adds a section with each term that the page so far holds; nothing when it holds none. */
void page_add_glossary(Text *page);
