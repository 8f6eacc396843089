/* The charts of the `scale` report, and the tables that only its page has room for. */
#pragma once

#include "reports/document.h"

typedef LIST(const cJSON *) JsonList;

/* `curve` has the result's points and doublings, in order. */
void scale_band_chart(const cJSON *result, const JsonList *curve, Document *document);
void scale_page_figures(const cJSON *result, const JsonList *curve, Document *document);
