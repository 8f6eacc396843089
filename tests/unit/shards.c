/* Shards among others that are suspended or belong to strangers, on a clock that only naps move. */
#include "run/sweep/shards.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "run/sweep/meeting.h"
#include "tests/support/check.h"
#include "tests/support/program.h"

static double now_s;

/* These two take the place of base/clock.c in this program. */
double clock_now_s(void) {
    return now_s;
}

void clock_nap(double seconds) {
    now_s += seconds;
}

static const char *only_file_in(Arena *arena, const char *folder) {
    glob_t found;
    assert_int_equal(glob(arena_printf(arena, "%s/*", folder), 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 1);
    const char *path = arena_printf(arena, "%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

/* A lock of this kind stands in the way of its own process too, until the file is closed. */
static int hold_bytes(const char *path, off_t start, off_t length) {
    int file = open(path, O_RDWR);
    struct flock lock = {.l_type = F_WRLCK, .l_start = start, .l_len = length};
    assert_int_equal(fcntl(file, F_OFD_SETLK, &lock), 0);
    return file;
}

static void a_locked_journal_is_given_up_after_two_minutes(void **state) {
    const char *path = scratch_file(*state, "journal", NULL);
    Journal *journal;
    Error err;
    assert_ok(journal_open(*state, path, &journal, &err), &err);
    int holder = hold_bytes(path, 0, 1);
    now_s = 0;
    assert_false(journal_record(journal, 1, "lost", &err));
    assert_between(now_s, 120, 121);
    assert_contains(err.message, "kept it locked for two minutes");
    close(holder);
    assert_ok(journal_record(journal, 2, "kept", &err) && journal_catch_up(journal, &err), &err);
    assert_null(journal_find(journal, 1));
    assert_string_equal(journal_find(journal, 2), "kept");
}

/* How long shard 0 of 2 waits for a case while another holds these bytes of their meeting. */
static double wait_s(Arena *arena, off_t start, off_t length) {
    static const uint64_t digests[] = {11, 22, 33, 44};
    const char *folder = scratch_file(arena, "meeting", NULL);
    Journal *journal;
    Shard *shard;
    Error err;
    now_s = 0;
    assert_ok(journal_open(arena, NULL, &journal, &err) &&
                  shard_open(arena, "0/2", folder, (TextList){0}, journal, &shard, &err) &&
                  shard_begin_batch(shard, digests, COUNT_OF(digests), &err),
              &err);
    int holder = hold_bytes(only_file_in(arena, folder), start, length);
    size_t places[] = {0, 1, 2, 3};
    Places turn = {0};
    while (turn.count == 0 && now_s < 1000) {
        turn = (Places){places, COUNT_OF(places), COUNT_OF(places)};
        assert_ok(shard_begin_turn(shard, 1, &turn, &err), &err);
    }
    close(holder);
    return now_s;
}

static void claimed_cases_are_taken_over_after_two_minutes(void **state) {
    enum { PAST_THE_SHARDS = 16, TO_THE_END = 0 };
    assert_between(wait_s(*state, PAST_THE_SHARDS, TO_THE_END), 120, 121);
}

static void a_locked_meeting_is_left_after_two_minutes(void **state) {
    assert_between(wait_s(*state, 0, 1), 120, 121);
}

static const char *joined_file(Arena *arena, const char *folder) {
    Meeting *meeting;
    Error err;
    assert_ok(meeting_join(arena, folder, 7, 0, 2, &meeting, &err), &err);
    return only_file_in(arena, folder);
}

static void assert_cannot_join(Arena *arena, const char *folder, const char *told) {
    Meeting *meeting;
    Error err;
    assert_false(meeting_join(arena, folder, 7, 1, 2, &meeting, &err));
    assert_int_equal(err.status, STATUS_BAD_INPUT);
    assert_contains(err.message, told);
}

static void a_link_or_a_pipe_is_no_meeting(void **state) {
    const char *folder = scratch_file(*state, "meeting", NULL), *path = joined_file(*state, folder);
    const char *notes = scratch_file(*state, "notes", "mine");
    assert_true(unlink(path) == 0 && symlink(notes, path) == 0);
    assert_cannot_join(*state, folder, "cannot be opened");
    assert_string_equal(read_or_fail(*state, notes), "mine");
    assert_true(unlink(path) == 0 && mkfifo(path, 0600) == 0);
    assert_cannot_join(*state, folder, "is not a file of yours");
}

static void another_users_file_is_refused_and_left_alone(void **state) {
    const char *folder = scratch_file(*state, "meeting", NULL), *path = joined_file(*state, folder);
    const char *before = read_or_fail(*state, path);
    if (chown(path, geteuid() + 1, (gid_t)-1) != 0)
        skip_because("only root can give a file to another user");
    assert_cannot_join(*state, folder, "is not a file of yours");
    assert_string_equal(read_or_fail(*state, only_file_in(*state, folder)), before);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_locked_journal_is_given_up_after_two_minutes),
        ARENA_TEST(claimed_cases_are_taken_over_after_two_minutes),
        ARENA_TEST(a_locked_meeting_is_left_after_two_minutes),
        ARENA_TEST(a_link_or_a_pipe_is_no_meeting),
        ARENA_TEST(another_users_file_is_refused_and_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
