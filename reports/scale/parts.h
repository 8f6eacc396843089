/* The parts of the report of `scale`. */
#pragma once

#include "reports/document.h"

void report_counts(const cJSON *result, Document *document);

/* The result's points and doublings, in order. */
typedef LIST(const cJSON *) Curve;

void scale_band_chart(const cJSON *result, const Curve *curve, Document *document);
/* What only the page has room for. */
void scale_page_figures(const cJSON *result, const Curve *curve, Document *document);

/* A chance, as a percentage. A finite number of draws never makes a prediction certain. */
double percent_sure(const cJSON *json, const char *path);
/* "Step time" for "step_time_s", and its style of number_text. */
const char *metric_label(const char *metric);
const char *metric_style(const char *metric);
/* A fleet's latencies at the percentile that its targets are judged on, at each point. */
void scale_judged_table(const cJSON *result, Document *document);

/* A series of the items that have a value at `y`, unless none has. */
void chart_loose_points(Chart *chart, const char *name, const cJSON *items, const char *x,
                        const char *y);
void chart_band_point(Chart *chart, double x, const cJSON *band);
/* The estimate of a point's band; a fleet that is overloaded has no latencies. */
void table_estimate(Table *table, const cJSON *point, const char *key, const char *style);
