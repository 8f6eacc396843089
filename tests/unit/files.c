/* Text and tables as people save them. */
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/files/csv.h"
#include "base/files/text.h"
#include "base/files/write.h"
#include "tests/support/check.h"
#include "tests/support/program.h"

#define SAVED(arena, bytes) saved(arena, bytes, sizeof(bytes) - 1)

static const char *saved(Arena *arena, const char *bytes, size_t length) {
    const char *path = scratch_file(arena, "mesur\xc3\xa9s 1.txt", NULL);
    Error err;
    assert_ok(file_write(path, bytes, length, &err), &err);
    return path;
}

static void every_encoding_gives_the_same_text(void **state) {
    const char *wanted = "a\xc3\xa9\nb";
    assert_string_equal(read_or_fail(*state, SAVED(*state, "\xef\xbb\xbf"
                                                           "a\xc3\xa9\r\nb")),
                        wanted);
    assert_string_equal(read_or_fail(*state, SAVED(*state, "a\xe9\rb")), wanted);
    assert_string_equal(read_or_fail(*state, SAVED(*state, "\xff\xfe"
                                                           "a\0\xe9\0\r\0\n\0b\0")),
                        wanted);
    assert_string_equal(read_or_fail(*state, SAVED(*state, "\xfe\xff\0a\0\xe9\0\n\0b")), wanted);
    assert_string_equal(read_or_fail(*state, SAVED(*state, "")), "");
}

static void check_refused(Arena *arena, const char *path, const char *cause) {
    char *text;
    Error err;
    assert_false(file_read_text(arena, path, 10000, &text, &err));
    assert_int_equal(err.status, STATUS_BAD_INPUT);
    assert_contains(err.message, path);
    assert_contains(err.message, cause);
}

static void what_is_not_text_is_refused(void **state) {
    check_refused(*state, SAVED(*state, "abc\0\0def"), "binary");
    check_refused(*state, SAVED(*state, "a\0\xe9\0\n\0b\0"), "saved as UTF-8");
    check_refused(*state, SAVED(*state, "PK\3\4rest"), "zip archive");
    check_refused(*state, scratch_file(*state, "absent", NULL), "check the path");
    check_refused(*state, scratch_file(*state, "", NULL), "folder");
    check_refused(*state, "/dev/zero", "limit of 256 MB");
}

static void gzip_is_read_within_the_limit(void **state) {
    const char *path = scratch_file(*state, "data.gz", NULL);
    run_shell(*state, "echo text | gzip > '%s'", path);
    assert_string_equal(read_or_fail(*state, path), "text\n");
    run_shell(*state, "yes | head -c 1000000 | gzip > '%s'", path);
    check_refused(*state, path, "limit");
    run_shell(*state, "seq 1000 | gzip | head -c 500 > '%s'", path);
    check_refused(*state, path, "cut short");
}

static void writing_goes_through_links_and_reports_a_full_disk(void **state) {
    const char *target = scratch_file(*state, "target", "old");
    const char *link = scratch_file(*state, "link", NULL);
    Error err;
    assert_int_equal(symlink(target, link), 0);
    assert_ok(file_write(link, "new", 3, &err), &err);
    assert_string_equal(read_or_fail(*state, target), "new");
    assert_false(file_write("/dev/full", "new", 3, &err));
    assert_int_equal(err.status, STATUS_FAILED);
}

static const char *const columns[] = {"gpus", "step_time_s", NULL};

static bool read_point(Arena *arena, const char *text, double point[2], Error *err) {
    Csv *csv;
    if (!csv_read(arena, scratch_file(arena, "points.csv", text), columns, &csv, err))
        return false;
    assert_int_equal(csv_row_count(csv), 1);
    return csv_number(csv, 0, columns[0], &point[0], err) &&
           csv_number(csv, 0, columns[1], &point[1], err);
}

static void untidy_tables_give_the_clean_numbers(void **state) {
    static const char *const tables[] = {
        "gpus,step_time_s\n1024,12.5",
        "```csv\ngpus,step_time_s\n1024,12.5\n```\n",
        "GPUs,Step time (s)\n\xc2\xa0"
        "1024,12500 ms\n",
        "sep=;\ngpus;step_time_s\n1024;12,5\n",
        "GPUs;Step Time S\n1.024;12,5\n;\n",
        "gpus;step_time_s\n1 024;12,500\n",
        "A 5\" title\nGPUs\n\n gpus \t step_time_s \n\n1024\t12.5\t\n# a note\n",
        "note|step_time_s|gpus\n\"two\nlines, \"\"quoted\"\"\"|1.25e1|\"1,024\"\n",
        "# gpus,step_time_s\n1024,\"12,5\"\ngpus,step_time_s\n",
    };
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        double point[2] = {NAN, NAN};
        Error err;
        assert_ok(read_point(*state, tables[i], point, &err), &err);
        assert_close(point[0], 1024, 0);
        assert_close(point[1], 12.5, 0);
    }
}

static void doubtful_tables_are_refused_with_the_line(void **state) {
    static const char *const cases[][2] = {
        {"gpus,step_time_s\n1024,12,5\n", "line 2: 3 cells"},
        {"gpus,step_time_s\n\n8,\"12,500\"\n",
         "line 3: step_time_s: \"12,500\" could be thousands"},
        {"gpus,step_time_s\n#N/A,1\n", "line 2: gpus: \"#N/A\" is not a number"},
        {"gpus,step_time_s\n8,nan\n", "not a number"},
        {"gpus,step_time_s\n8,1e999\n", "not a number"},
        {"gpus,step_time_s\n8,12 GB\n", "not a number"},
        {"gpus,step_time_s\n8,\"12\n", "line 2: a quote"},
        {"gpus,GPUS\n8,8\n", "repeated"},
        {"gpus\n8\n", "no column \"step_time_s\""},
        {"8,12\n", "no header"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double point[2];
        Error err;
        assert_false(read_point(*state, cases[i][0], point, &err));
        assert_contains(err.message, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(every_encoding_gives_the_same_text),
        ARENA_TEST(what_is_not_text_is_refused),
        ARENA_TEST(gzip_is_read_within_the_limit),
        ARENA_TEST(writing_goes_through_links_and_reports_a_full_disk),
        ARENA_TEST(untidy_tables_give_the_clean_numbers),
        ARENA_TEST(doubtful_tables_are_refused_with_the_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
