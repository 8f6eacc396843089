/* What an arena hands out is zeroed and stays whole, however it was obtained. */
#include "base/arena.h"

#include <string.h>

#include "tests/support/check.h"

/* Through the sizes that are pooled, allocated alone and mapped, beside other allocations. */
static void a_growing_list_keeps_its_items_and_gains_zeros(void **state) {
    enum { COUNT = 3 << 20 };
    LIST(int) list = {0};
    int soiled = 0, lost = 0;
    for (int i = 0; i < COUNT; i++) {
        int *item = LIST_PUSH(*state, &list);
        soiled += *item != 0;
        *item = i + 1;
        if ((i & (i - 1)) == 0)
            memset(arena_alloc(*state, 20000, 1), 1, 20000);
    }
    for (int i = 0; i < COUNT; i++)
        lost += list.items[i] != i + 1;
    assert_int_equal(soiled, 0);
    assert_int_equal(lost, 0);
}

static void count_call(void *calls) {
    ++*(int *)calls;
}

static void a_cleared_arena_releases_its_handles_once_and_starts_afresh(void **state) {
    (void)state;
    Arena *arena = arena_new();
    int calls = 0, soiled = 0;
    for (int round = 1; round <= 4; round++) {
        arena_defer(arena, count_call, &calls);
        for (size_t bytes = 1; bytes < 40000; bytes = 2 * bytes + round) {
            char *place = arena_alloc(arena, bytes, 1);
            for (size_t i = 0; i < bytes; i++)
                soiled += place[i] != 0;
            memset(place, 1, bytes);
        }
        arena_clear(arena);
        assert_int_equal(calls, round);
    }
    arena_free(arena);
    assert_int_equal(calls, 4);
    assert_int_equal(soiled, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_growing_list_keeps_its_items_and_gains_zeros),
        ARENA_TEST(a_cleared_arena_releases_its_handles_once_and_starts_afresh),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
