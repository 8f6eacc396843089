/* One document in each of its forms. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/files/text.h"
#include "reports/render.h"
#include "reports/render/columns.h"
#include "reports/render/page/typeset.h"
#include "tests/support/check.h"

static const char hostile[] = "=<script>\"&\033[31m";

static Document *band_document(Arena *arena, const char *name) {
    Document *document = document_new(arena);
    document_title(document, "%s", name);
    document_finding(document, "%s", name);
    Table *table = document_table(document, "../points", (const char *[]){"name", "time", NULL});
    table_text(table, "%s", name);
    table_number(table, 0.1 + 0.2, "%.1f s", 0.3);
    Chart *chart = document_chart(document, name, (Axis){name, .logarithmic = true},
                                  (Axis){name, .percent = true});
    chart_series(chart, name, SERIES_BAND);
    chart_point(chart, 512, 1, 1, 1, name);
    chart_point(chart, 1024, 0.5, 0.25, 0.75, NULL);
    chart_point(chart, 2048, NAN, NAN, NAN, NULL);
    chart_mark(chart, 1024, "knee");
    chart_bar_part(document_bars(document, name, (Axis){.label = name}), name, name, 1);
    return document;
}

static void users_text_stays_text(void **state) {
    Document *document = band_document(*state, hostile);
    const char *page = document_html(document, hostile);
    assert_null(strstr(page, "<script"));
    assert_contains(page, "=&lt;script&gt;&quot;&amp;");
    assert_null(strchr(document_text(document, false), '\033'));
    CsvTables tables = document_csv(document, result_new(*state));
    assert_string_equal(tables.items[0].name, "___points");
    assert_contains(tables.items[0].text, "name,time\n\"'=<script>\"\"&");
    assert_contains(tables.items[0].text, "\",0.30000000000000004\n");
    assert_string_equal(tables.items[1].text, "key,value\nformat,1\n");
}

/* The axis runs from 0 to 100% over 56 steps, so 25% to 75% is 14 steps on each side. */
static void the_terminal_draws_the_band_to_scale(void **state) {
    const char *text = document_text(band_document(*state, "efficiency"), false);
    assert_contains(text, " ==============O============== ");
    assert_contains(text, "< knee");
    assert_null(strstr(text, "2048"));
}

static void wide_content_fits_the_terminal_and_loses_nothing(void **state) {
    enum { COLUMNS = 20 };
    Document *document = document_new(*state);
    const char *unbroken = memset(arena_alloc(*state, 301, 1), 'x', 300);
    const char *headers[COLUMNS + 1] = {0};
    for (int i = 0; i < COLUMNS; i++)
        headers[i] = "a long column name";
    document_paragraph(document, "%s", unbroken);
    document_fact(document, unbroken, "%s", unbroken);
    Table *table = document_table(document, "wide", headers);
    table_text(table, "%s", unbroken);
    for (int i = 1; i < COLUMNS; i++)
        table_number(table, i, "%d", 1000000 + i);
    char *rest = arena_printf(*state, "%s", document_text(document, false));
    for (int i = 1; i < COLUMNS; i++)
        assert_contains(rest, arena_printf(*state, "%d", 1000000 + i));
    for (const char *line; (line = next_line(&rest));)
        assert_in_range(columns_of(line), 0, TERMINAL_COLUMNS);
}

static void overlapping_spans_get_threads_of_their_own(void **state) {
    const char *text =
        "{\"time_s\":3,\"tracks\":[{\"rank\":7,\"stage\":1,\"stream\":0,\"spans\":["
        "{\"name\":\"a\",\"start_s\":0,\"end_s\":2},{\"name\":\"b\",\"start_s\":1,\"end_s\":3},"
        "{\"name\":\"c\",\"start_s\":2,\"end_s\":3}]}]}";
    cJSON *json;
    Error err;
    assert_ok(json_parse(*state, text, "timeline", &json, &err), &err);
    assert_ok(json_parse(*state, timeline_trace(*state, json), "trace", &json, &err), &err);
    const cJSON *spans[3] = {0};
    const cJSON *event;
    cJSON_ArrayForEach (event, json_at(json, "traceEvents")) {
        if (strcmp(json_text(event, "ph"), "X") == 0)
            spans[json_text(event, "name")[0] - 'a'] = event;
    }
    assert_close(json_number(spans[1], "ts"), 1e6, 0);
    assert_close(json_number(spans[1], "dur"), 2e6, 0);
    assert_true(json_number(spans[0], "tid") != json_number(spans[1], "tid"));
    assert_true(json_number(spans[0], "tid") == json_number(spans[2], "tid"));
}

static double height_of(const char *page, const char *name) {
    const char *label = strstr(page, name);
    assert_non_null(label);
    while (strncmp(label, " y=\"", 4) != 0)
        label--;
    return strtod(label + 4, NULL);
}

static void a_switch_is_drawn_in_its_tier_whatever_its_name(void **state) {
    const char *text = "{\"links\":[{\"name\":\"n\",\"mean_share\":0.1,\"peak_share\":1,"
                       "\"from\":{\"name\":\"core -> a\",\"kind\":\"leaf\"},"
                       "\"to\":{\"name\":\"gpu-hall\",\"kind\":\"spine\"}}]}";
    cJSON *network;
    Error err;
    assert_ok(json_parse(*state, text, "network", &network, &err), &err);
    Document *document = document_new(*state);
    document_fabric(document, network);
    const char *page = document_html(document, "");
    assert_true(height_of(page, ">gpu-hall</text>") < height_of(page, ">core -&gt; a</text>"));
}

static const cJSON *sample_result(Arena *arena) {
    cJSON *result = json_new_object(arena);
    json_add_text(result, "name", "%s", "50%s {gpus} %n");
    return JSON_ADD_NUMBERS(result, {"time_s", 1.25}, {"gpus", 8}, {"nodes", 1}, {"share", 0.126},
                            {"energy_j", 7.2e6});
}

static void a_phrase_has_the_values_of_a_result(void **state) {
    const cJSON *result = sample_result(*state);
    assert_string_equal(phrase(*state, result, "{gpus|GPU} in {nodes|node} take {time_s:time}"),
                        "8 GPUs in 1 node take 1.25 s");
    assert_string_equal(
        phrase(*state, result, "{share:.0p} {share:+.1p} {share:.2f} {energy_j:energy}"),
        "13% +12.6% 0.13 2 kWh");
    assert_string_equal(phrase(*state, result, "[{absent_s:time}] [{absent}]"), "[-] []");
}

static void users_text_is_no_part_of_a_format(void **state) {
    assert_string_equal(phrase(*state, sample_result(*state), "{name}, %s, %d%%", "{gpus}", 7),
                        "50%s {gpus} %n, {gpus}, 7%");
}

static void cells_keep_plain_values_for_the_csv(void **state) {
    Document *document = document_new(*state);
    Table *table = TABLE(document, "t", "a", "b", "c");
    CELLS(table, sample_result(*state), "share:.0p", "gpus", "absent_s:time");
    assert_contains(document_text(document, false), "13%  8  -");
    assert_string_equal(document_csv(document, result_new(*state)).items[0].text,
                        "a,b,c\n0.126,8,-\n");
}

static void shares_are_a_chart_on_the_page_and_text_elsewhere(void **state) {
    Document *document = document_new(*state);
    cJSON *shares = json_adopt(*state, cJSON_CreateDoubleArray((double[]){0, 0.001, 0.5, 1}, 4));
    table_sparkline(TABLE(document, "t", "load"), shares);
    /* Of 24 pixels: nothing, the least that shows, a half and all. */
    assert_contains(document_html(document, ""),
                    "d=\"M5 24v-1.0h4v1.0zM10 24v-12.0h4v12.0zM15 24v-24.0h4v24.0z\"");
    assert_contains(document_text(document, false), "_.=#");
}

static void a_table_for_programs_stays_off_the_page(void **state) {
    Document *document = document_new(*state);
    Table *hidden = TABLE(document, "hidden", "a");
    table_text(hidden, "raw");
    table_set_csv_only(hidden);
    table_text_and_csv(TABLE(document, "shown", "b"), "Step time", "step_time_s");
    const char *page = strstr(document_html(document, ""), "<body>");
    assert_contains(page, "Step time");
    assert_null(strstr(page, "raw"));
    assert_null(strstr(document_text(document, false), "raw"));
    CsvTables tables = document_csv(document, result_new(*state));
    assert_string_equal(tables.items[0].text, "a\nraw\n");
    assert_string_equal(tables.items[1].text, "b\nstep_time_s\n");
}

static const char *bars_page(Arena *arena, double longest) {
    Document *document = document_new(arena);
    Chart *chart = document_bars(document, "", (Axis){.label = ""});
    const double values[] = {longest, 3, 2, 1};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        chart_bar_part(chart, arena_printf(arena, "bar %zu", i), "", values[i]);
    return document_html(document, "");
}

static void a_bar_that_dwarfs_the_others_is_cut_and_says_so(void **state) {
    assert_contains(bars_page(*state, 777), "is cut short");
    assert_contains(bars_page(*state, 777), ">777</text>");
    assert_null(strstr(bars_page(*state, 7), "is cut short"));
}

static void lines_fit_their_width_and_lose_no_character(void **state) {
    static const char *const texts[] = {
        "hierarchical sharding: shard nearby", "WWWWWWWWWWWWWWWW",
        "\xe8\x8a\x82\xe7\x82\xb9\xe8\x8a\x82\xe7\x82\xb9\xe8\x8a\x82"};
    for (size_t t = 0; t < COUNT_OF(texts); t++)
        for (int width = 2 * FONT_SIZE; width < 200; width += 7) {
            TextList lines = typeset_lines(*state, texts[t], width, 100);
            const char *rest = texts[t];
            for (size_t i = 0; i < lines.count; i++) {
                assert_true(typeset_width(lines.items[i]) <= width);
                assert_string_equal(text_as_utf8(*state, lines.items[i]), lines.items[i]);
                assert_memory_equal(rest, lines.items[i], strlen(lines.items[i]));
                rest += strlen(lines.items[i]);
                rest += *rest == ' ';
            }
            assert_string_equal(rest, "");
            assert_true(typeset_width(typeset_fitted(*state, texts[t], width)) <= width);
            const char *end = typeset_end(*state, texts[t], width);
            assert_true(typeset_width(end) <= width + 1e-9 && text_ends_with(texts[t], end + 3));
        }
}

static void the_glossary_has_whole_words_of_the_text_alone(void **state) {
    Document *document = document_new(*state);
    document_paragraph(document, "The output of pp 2, by Rank");
    const char *page = document_html(document, "");
    assert_contains(page, "<dt>pp</dt>");
    assert_contains(page, "<dt>rank</dt>");
    assert_null(strstr(page, "<dt>tp</dt>"));
}

static void json_among_settings_is_told_in_words(void **state) {
    Document *document = document_new(*state);
    Table *table = TABLE(document, "t", "case");
    table_settings(table, "a={\"size\":\"6GB\",\"at\":[1,2]}, b={}");
    table_settings(table, "the \"old\" one");
    assert_contains(document_text(document, false), "a=(size 6GB, at (1,2)), b=(defaults)");
    assert_contains(document_text(document, false), "the \"old\" one");
    assert_contains(document_csv(document, result_new(*state)).items[0].text, "b={}");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_phrase_has_the_values_of_a_result),
        ARENA_TEST(users_text_is_no_part_of_a_format),
        ARENA_TEST(cells_keep_plain_values_for_the_csv),
        ARENA_TEST(users_text_stays_text),
        ARENA_TEST(json_among_settings_is_told_in_words),
        ARENA_TEST(shares_are_a_chart_on_the_page_and_text_elsewhere),
        ARENA_TEST(a_table_for_programs_stays_off_the_page),
        ARENA_TEST(a_bar_that_dwarfs_the_others_is_cut_and_says_so),
        ARENA_TEST(lines_fit_their_width_and_lose_no_character),
        ARENA_TEST(the_glossary_has_whole_words_of_the_text_alone),
        ARENA_TEST(a_switch_is_drawn_in_its_tier_whatever_its_name),
        ARENA_TEST(the_terminal_draws_the_band_to_scale),
        ARENA_TEST(wide_content_fits_the_terminal_and_loses_nothing),
        ARENA_TEST(overlapping_spans_get_threads_of_their_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
