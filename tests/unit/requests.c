#include <math.h>

#include "base/text.h"
#include "tests/support/check.h"
#include "tests/support/program.h"
#include "workloads/serving/requests.h"

static bool read_timed(Arena *arena, const char *text, RequestTrace *trace, Error *err) {
    const char *path = scratch_file(arena, "trace", text);
    return request_trace_read(arena, path, trace, err) &&
           request_trace_check_times(trace, path, false, err);
}

static RequestTrace trace_of(Arena *arena, const char *text) {
    RequestTrace trace;
    Error err;
    assert_ok(read_timed(arena, text, &trace, &err), &err);
    return trace;
}

static void every_form_gives_the_same_requests(void **state) {
    const char *const forms[] = {
        "TIMESTAMP,ContextTokens,GeneratedTokens\n2023-12-31 23:59:59.2500000,1100,10\n"
        "2024-01-01 00:00:01.7500000,30,8\n",
        "TIMESTAMP,ContextTokens,GeneratedTokens\n2024-05-10 02:00:02.5+02:00,30,8\n"
        "2024-05-10T00:00:00Z,1100,10\n",
        "Timestamp,Model,Request tokens,Response tokens,Total tokens,Log Type\n"
        "5,ChatGPT,1100,10,1110,API log\n6,GPT-4,0,0,0,API log\n7.5,ChatGPT,30,8,38,API log\n",
        "arrived_at;num_prefill_tokens;num_decode_tokens\r\n0,0;1100;10\r\n2,5;30;8\r\n",
        "{\"timestamp\": 0, \"input_length\": 1100, \"output_length\": 10, \"hash_ids\": [0, 1, "
        "2]}\n\n"
        "{\"timestamp\": 2500, \"input_length\": 30, \"output_length\": 8, \"hash_ids\": [0]}\n",
        "{\"arrival_time_ns\": 0, \"input_length\": 1100, \"output_length\": 10}\n"
        "{\"arrival_time_ns\": 2.5e9, \"input_length\": 30, \"output_length\": 8, \"hash_ids\": "
        "[4, 5]}\n",
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        RequestTrace trace = trace_of(*state, forms[i]);
        assert_int_equal(trace.rows.count, 2);
        assert_int_equal(trace.rows.items[0].input_tokens, 1100);
        assert_int_equal(trace.rows.items[1].output_tokens, 8);
        assert_close(trace.rows.items[1].arrival_s, 2.5, 1e-6);
    }
    assert_int_equal(trace_of(*state, forms[2]).skipped, 1);
    assert_int_equal(trace_of(*state, forms[4]).rows.items[0].block_count, 2);
    assert_int_equal(trace_of(*state, forms[5]).rows.items[1].block_tokens, 16);
}

static void bad_traces_name_the_line(void **state) {
    const char *const cases[][2] = {
        {"input_tokens,output_tokens\n5,5\n-3,5\n", "line 3"},
        {"timestamp,input_tokens,output_tokens\n12:00,5,5\n", "line 2"},
        {"input_tokens,answer\n5,5\n", "output_tokens"},
        {"{\"input_length\": 5, \"output_length\": 5}\n{\"input_length\": \"five\", "
         "\"output_length\": 5}\n",
         "line 2"},
        {"input_tokens,output_tokens\n0,0\n", "no request"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        RequestTrace trace;
        Error err;
        assert_false(read_timed(*state, cases[i][0], &trace, &err));
        assert_contains(err.message, cases[i][1]);
    }
}

/* Three requests, as a table or as JSON lines with `more` on each. */
static const char *timed_by(Arena *arena, const char *key, const char *const times[3],
                            const char *more) {
    Text text = {.arena = arena};
    if (!more)
        text_printf(&text, "%s,input_length,output_length\n", key);
    for (int i = 0; i < 3; i++)
        if (more)
            text_printf(&text, "{\"%s\": \"%s\", \"input_length\": 600, \"output_length\": 5%s}\n",
                        key, times[i], more);
        else
            text_printf(&text, "%s,600,5\n", times[i]);
    return text_chars(&text);
}

static void a_time_is_read_in_its_unit_or_asked_about(void **state) {
    enum { UNTIMED = -1, ASKED = 0 };
    static const struct {
        const char *key, *times[3];
        double last_s;
    } rows[] = {
        {"arrivalTimeUs", {"0", "5", "3e6"}, 3},
        {"Timestamp (ms)", {"1000", "1005", "4000"}, 3},
        {"start_time_s", {"0", "0.5", "3"}, 3},
        {"ts", {"1700000000", "1700000001", "1700000003"}, 3},
        {"timestamp", {"1700000000000", "1700000001000", "1700000003000"}, 3},
        {"created_at", {"2026-01-01T00:00:00Z", "2026-01-01T00:00:01Z", "2026-01-01T00:00:03Z"}, 3},
        {"timestamp", {"0", "0.5", "3"}, ASKED},
        {"timestamp", {"0", "1", "3"}, ASKED},
        {"timestamp", {"0", "1000000", "3000000"}, ASKED},
        {"arrival_time", {"0", "500", "3000"}, ASKED},
        {"arrival_min", {"3", "1", "2"}, ASKED},
        {"inter_arrival_s", {"3", "1", "2"}, ASKED},
        {"think_time", {"3", "1", "2"}, ASKED},
        {"when", {"0", "0.5", "3"}, ASKED},
        {"Timestamp (\xc2\xb5s)", {"0", "5", "3e6"}, 3},
        {"TIMESTAMP (\xce\x9cS)", {"0", "5", "3e6"}, 3},
        {"arrival", {"1500000000", "1515000000", "1530000000"}, ASKED},
        {"timestamp_s", {"1700000000000", "1700000001000", "1700000003000"}, ASKED},
        {"request_time", {"1700000003", "1700000000", "1700000001"}, ASKED},
        {"logged", {"05/10/2026 00:00:03", "05/10/2026 00:00:01", "05/10/2026 00:00:02"}, ASKED},
        {"second", {"0", "1", "2"}, ASKED},
        {"time_s", {"3", "1", "2"}, ASKED},
        {"server", {"10.0.0.1:8000", "10.0.0.2:8000", "10.0.0.1:8000"}, UNTIMED},
        {"row", {"1", "2", "3"}, UNTIMED},
        {"session_id", {"1", "4", "9"}, UNTIMED},
        {"response_time_s", {"3", "1", "2"}, UNTIMED},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(rows); i++) {
        RequestTrace trace;
        Error err;
        const char *text = timed_by(*state, rows[i / 2].key, rows[i / 2].times, i % 2 ? "" : NULL);
        assert_int_equal(read_timed(*state, text, &trace, &err), rows[i / 2].last_s != ASKED);
        if (rows[i / 2].last_s == ASKED)
            assert_string_equal(err.key, rows[i / 2].key);
        else
            assert_close(trace.timed ? trace.rows.items[2].arrival_s : UNTIMED, rows[i / 2].last_s,
                         0);
    }
}

/* As pandas saves a frame with its index. */
static void an_unnamed_column_may_hold_the_times(void **state) {
    RequestTrace trace;
    Error err;
    assert_false(read_timed(*state, ",isl,osl\n0.0,5,5\n0.4,5,5\n1.9,5,5\n", &trace, &err));
    assert_string_equal(err.key, "column 1");
    assert_ok(read_timed(*state, ",isl,osl\n0,5,5\n1,5,5\n2,5,5\n", &trace, &err), &err);
    assert_false(trace.timed);
}

static void pythons_nan_counts_only_under_a_key_that_is_read(void **state) {
    assert_int_equal(trace_of(*state, "{\"isl\": 5, \"osl\": 5, \"score\": NaN}\n").rows.count, 1);
    assert_int_equal(trace_of(*state, "[{\"isl\": 5, \"osl\": 5, \"score\": NaN}]").rows.count, 1);
    RequestTrace trace;
    Error err;
    assert_false(read_timed(*state, "{\"isl\": 5, \"osl\": NaN}\n", &trace, &err));
    assert_contains(err.message, "whole numbers");
}

static void millions_tell_which_mark_groups_thousands(void **state) {
    static const char *const texts[] = {
        "arrival_us;isl;osl\n500.000;5;5\n1.500.000;5;5\n",
        "arrival_us;isl;osl\n500,000;5;5\n1,500,000;5;5\n",
        "arrival_s,isl,osl,host\n1.125,5,5,10.100.100.101\n2.125,5,5,\n"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_close(trace_of(*state, texts[i]).rows.items[1].arrival_s, 1, 0);
}

static void times_out_of_order_or_out_of_sight_are_not_lost(void **state) {
    static const char *const ends[][2] = {{"\"queued\": ", ""},
                                          {"\"meta\": {\"arrival_s\": ", "}"}};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        Text text = {.arena = *state};
        text_add(&text, "```\n# Neighbours finish in the other order.\n");
        for (int row = 0; row < 20; row++)
            text_printf(&text, "{%s%d%s, \"isl\": 5, \"osl\": 5}\n", ends[i][0], row ^ 1,
                        ends[i][1]);
        RequestTrace trace;
        Error err;
        assert_false(read_timed(*state, text_chars(&text), &trace, &err));
        assert_contains(err.message, "may tell when requests arrive");
    }
}

static void only_mooncakes_blocks_make_a_timestamp_surely_milliseconds(void **state) {
    const char *const times[] = {"0", "500", "3000"};
    RequestTrace trace = trace_of(*state, timed_by(*state, "timestamp", times, ""));
    assert_int_equal(trace.doubt, TIMES_ASSUMED_MS);
    trace = trace_of(*state, timed_by(*state, "timestamp", times, ", \"hash_ids\": [1, 2]"));
    assert_int_equal(trace.doubt, TIMES_SURE);
    assert_close(trace.rows.items[2].arrival_s, 3, 0);
    Error err;
    assert_false(read_timed(*state,
                            timed_by(*state, "timestamp", times, ", \"hash_ids\": [1, 2, 3, 4]"),
                            &trace, &err));
    assert_true(request_trace_check_times(&trace, "", true, &err));
}

static void the_published_samples_read(void **state) {
    const char *const names[] = {"azure-llm-2023-code.csv", "mooncake-conversation.jsonl.gz",
                                 "vidur-arxiv-lengths.csv", "vidur-splitwise-conv.csv"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        RequestTrace trace;
        Error err;
        const char *path =
            shared_or_skip(*state, arena_printf(*state, "samples/requests/%s", names[i]));
        assert_ok(request_trace_read(*state, path, &trace, &err), &err);
        assert_int_equal(trace.rows.count + trace.skipped, 2000);
        assert_int_equal(trace.doubt, TIMES_SURE);
    }
}

static void draws_have_the_stated_moments(void **state) {
    enum { COUNT = 40000 };
    RequestPlan plan = {.input = {SPREAD_LOGNORMAL, 1000, 500, 1, MAX_REQUEST_TOKENS},
                        .output = {SPREAD_UNIFORM, 150, 1, 100, 200},
                        .rate_per_s = 4,
                        .arrivals = ARRIVALS_BURSTY,
                        .burstiness = 3,
                        .prefix_groups = 1};
    const RequestShape *shapes = requests_draw(*state, &plan, COUNT, 1);
    double input = 0, input_squares = 0, output = 0, gap_squares = 0;
    for (int i = 1; i < COUNT; i++) {
        input += shapes[i].input_tokens;
        input_squares += pow(shapes[i].input_tokens - 1000, 2);
        output += shapes[i].output_tokens;
        gap_squares += pow(shapes[i].arrival_s - shapes[i - 1].arrival_s - 0.25, 2);
    }
    assert_close(input / COUNT, 1000, 0.01);
    assert_close(sqrt(input_squares / COUNT), 500, 0.03);
    assert_close(output / COUNT, 150, 0.01);
    assert_close(shapes[COUNT - 1].arrival_s, COUNT / 4.0, 1e-3);
    assert_close(sqrt(gap_squares / COUNT) / 0.25, 3, 0.05);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(every_form_gives_the_same_requests),
        ARENA_TEST(bad_traces_name_the_line),
        ARENA_TEST(a_time_is_read_in_its_unit_or_asked_about),
        ARENA_TEST(times_out_of_order_or_out_of_sight_are_not_lost),
        ARENA_TEST(an_unnamed_column_may_hold_the_times),
        ARENA_TEST(pythons_nan_counts_only_under_a_key_that_is_read),
        ARENA_TEST(millions_tell_which_mark_groups_thousands),
        ARENA_TEST(only_mooncakes_blocks_make_a_timestamp_surely_milliseconds),
        ARENA_TEST(the_published_samples_read),
        ARENA_TEST(draws_have_the_stated_moments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
