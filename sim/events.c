#include "sim/events.h"

#include <assert.h>
#include <string.h>

enum { CHILDREN = 4 };
/* About what the owner of an event keeps behind it. */
enum { OWNER_BYTES = 256 };

static inline bool sooner(const Appointment *a, const Appointment *b) {
    return __builtin_expect(a->at_s == b->at_s, 0) ? a->order < b->order : a->at_s < b->at_s;
}

static inline void put(Events *events, size_t at, Appointment appointment) {
    events->heap.items[at] = appointment;
    appointment.event->place = at + 1;
}

/* Puts an appointment where it belongs, starting from the free place `at`. */
static void sift(Events *events, size_t at, Appointment appointment) {
    const Appointment *heap = events->heap.items;
    size_t count = events->heap.count;
    while (at > 0 && sooner(&appointment, &heap[(at - 1) / CHILDREN])) {
        put(events, at, heap[(at - 1) / CHILDREN]);
        at = (at - 1) / CHILDREN;
    }
    for (size_t first = at * CHILDREN + 1; first < count; first = at * CHILDREN + 1) {
        size_t best = first;
        size_t end = first + CHILDREN < count ? first + CHILDREN : count;
        for (size_t child = first + 1; child < end; child++)
            best = sooner(&heap[child], &heap[best]) ? child : best;
        if (!sooner(&heap[best], &appointment))
            break;
        put(events, at, heap[best]);
        at = best;
    }
    put(events, at, appointment);
}

static Latest *latest_of(Events *events, double at_s) {
    uint64_t bits;
    memcpy(&bits, &at_s, sizeof bits);
    return &events->latest[bits * 0x9e3779b97f4a7c15U >> (64 - DATE_HASH_BITS)];
}

/* True when it leaves its place in the heap empty. */
static bool leave_queue(Events *events, Event *event) {
    Event *previous = event->previous, *next = event->next;
    Latest *latest = latest_of(events, event->at_s);
    if (latest->event == event)
        latest->event = previous;
    if (previous)
        previous->next = next;
    if (next)
        next->previous = previous;
    if (next && !previous) {
        next->place = event->place;
        events->heap.items[event->place - 1].event = next;
    }
    event->previous = event->next = NULL;
    event->place = 0;
    return !previous && !next;
}

void events_cancel(Events *events, Event *event) {
    size_t place = event->place;
    if ((place == 0 && !event->previous) || !leave_queue(events, event))
        return;
    Appointment last = events->heap.items[--events->heap.count];
    if (place <= events->heap.count)
        sift(events, place - 1, last);
}

void events_schedule(Events *events, Event *event, double at_s) {
    assert(at_s >= events->now_s);
    events_cancel(events, event);
    Latest *latest = latest_of(events, at_s);
    event->at_s = at_s;
    if (latest->event && latest->at_s == at_s) {
        event->previous = latest->event;
        event->previous->next = event;
    } else {
        (void)LIST_PUSH(events->arena, &events->heap);
        sift(events, events->heap.count - 1, (Appointment){at_s, events->scheduled_count, event});
    }
    events->scheduled_count++;
    *latest = (Latest){event, at_s};
}

bool events_due_now(const Events *events) {
    return events->heap.count > 0 && events->heap.items[0].at_s == events->now_s;
}

bool events_fire_next(Events *events) {
    if (events->heap.count == 0)
        return false;
    Appointment next = events->heap.items[0];
    events_cancel(events, next.event);
    events->now_s = next.at_s;
    if (events->heap.count > 0)
        prefetch(events->heap.items[0].event, OWNER_BYTES);
    next.event->fire(next.event);
    return true;
}

void events_fail(Events *events, const Error *err) {
    if (!events->failed)
        *events->err = *err;
    events->failed = events->stopped = true;
}
