/* The clock and the heap of dated events. Ties fire in the order they were scheduled. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

/* Lives inside its owner, which `fire` finds with OWNER_OF. Zeroed, it is not scheduled. */
typedef struct Event {
    void (*fire)(struct Event *event);
    double at_s;
    /* Events of one date often come by the dozen, so they queue behind one place in the heap. */
    struct Event *previous, *next;
    size_t place; /* in the heap, plus 1; 0 behind another */
} Event;

#define OWNER_OF(pointer, Type, member) ((Type *)(void *)((char *)(pointer)-offsetof(Type, member)))

/* A large job's state is far larger than the cache, and mostly it waits for memory. This asks for
 * bytes that will soon be read, so that several such waits overlap. They need not exist. */
static inline void prefetch(const void *start, size_t bytes) {
    // NOLINTBEGIN(performance-no-int-to-ptr)
#pragma GCC unroll 8
    for (size_t at = 0; at < bytes; at += CACHE_LINE_BYTES)
        __builtin_prefetch((const void *)((uintptr_t)start + at));
    __asm__ volatile(""); /* or GCC drops calls of functions that only prefetch */
    // NOLINTEND(performance-no-int-to-ptr)
}

typedef struct {
    double at_s;
    uint64_t order;
    Event *event;
} Appointment;

/* The end of the latest queue of a date; NULL for none. */
typedef struct {
    Event *event;
    double at_s;
} Latest;

enum { DATE_HASH_BITS = 8 };

typedef struct {
    Arena *arena;
    double now_s;
    uint64_t scheduled_count;
    uint64_t shares_found;  /* of crowded links: what makes a simulation costly */
    uint64_t links_crossed; /* by all flows, which costs too where they are wide */
    LIST(Appointment) heap;
    Latest latest[1 << DATE_HASH_BITS]; /* by a hash of its date */
    bool stopped, failed;               /* whoever fires the events is to fire no more */
    Error *err;                         /* gets the first failure */
} Events;

/* Moves the event if it is scheduled already. */
void events_schedule(Events *events, Event *event, double at_s);
void events_cancel(Events *events, Event *event);

/* True when an event is due at the present instant. */
bool events_due_now(const Events *events);

/* Advances the clock to the earliest event and fires it; false when none is left. */
bool events_fire_next(Events *events);

void events_fail(Events *events, const Error *err);
