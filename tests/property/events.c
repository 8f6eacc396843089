/* Events that are scheduled, moved and cancelled at random fire by date, and ties in the order in
 * which they were last scheduled. */
#include "sim/events.h"
#include "base/random.h"
#include "tests/support/check.h"

enum { TIMERS = 600, STEPS = 20000 };

typedef struct {
    Event event;
    double at_s;
    int order; /* 0 while it is not due */
} Timer;

static void on_timer(Event *event) {
    OWNER_OF(event, Timer, event)->order = 0;
}

static Timer *soonest(Timer *timers) {
    Timer *best = NULL;
    for (Timer *timer = timers; timer < timers + TIMERS; timer++)
        if (timer->order > 0 && (!best || timer->at_s < best->at_s ||
                                 (timer->at_s == best->at_s && timer->order < best->order)))
            best = timer;
    return best;
}

static void check_next(Events *events, Timer *timers) {
    const Timer *next = soonest(timers);
    assert_int_equal(events_due_now(events), next && next->at_s == events->now_s);
    assert_int_equal(events_fire_next(events), next != NULL);
    assert_true(!next || (next->order == 0 && events->now_s == next->at_s));
}

/* With few dates most events tie; with many, dates also share their hashes. */
static void events_fire_in_order(void **state) {
    for (uint64_t dates = 4; dates <= 256; dates *= 8) {
        Events events = {.arena = *state};
        Random random = {.seed = dates};
        Timer *timers = ARENA_ARRAY(*state, Timer, TIMERS);
        for (int step = 1; step <= STEPS; step++) {
            Timer *timer = &timers[random_below(&random, TIMERS)];
            uint64_t action = random_below(&random, 8);
            if (action == 0) {
                check_next(&events, timers);
            } else if (action == 1) {
                events_cancel(&events, &timer->event);
                timer->order = 0;
            } else {
                timer->event.fire = on_timer;
                timer->order = step;
                timer->at_s = events.now_s + (double)random_below(&random, dates);
                events_schedule(&events, &timer->event, timer->at_s);
            }
        }
        for (int i = 0; i <= TIMERS; i++)
            check_next(&events, timers);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {ARENA_TEST(events_fire_in_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
