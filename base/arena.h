/* Memory by lifetime: all that an arena hands out is zeroed, aligned as a double, and freed with
 * it. Running out of memory ends the process with status 1, so no allocation returns NULL. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

typedef struct Arena Arena;

/* An array of many megabytes starts at a multiple of this. */
enum { CACHE_LINE_BYTES = 64 };

Arena *arena_new(void);
void arena_free(Arena *arena);
/* Frees all that it has handed out, for scratch space that a loop uses again. */
void arena_clear(Arena *arena);

__attribute__((returns_nonnull)) void *arena_alloc(Arena *arena, size_t count, size_t size);
__attribute__((returns_nonnull)) void *arena_copy(Arena *arena, const void *items, size_t count,
                                                  size_t size);
__attribute__((returns_nonnull)) char *arena_text(Arena *arena, const char *text, size_t length);
__attribute__((returns_nonnull, format(printf, 2, 3))) char *arena_printf(Arena *arena,
                                                                          const char *format, ...);
__attribute__((returns_nonnull, format(printf, 2, 0))) char *
arena_vprintf(Arena *arena, const char *format, va_list args);

/* Calls release(handle) when the arena is freed, the latest first. */
void arena_defer(Arena *arena, void (*release)(void *), void *handle);

/* For a process that fills and frees arenas over and over: what they free is used again, and not
 * given back to the system, whose fresh pages cost more than a small simulation. */
void arenas_keep_freed_memory(void);

#define ARENA_NEW(arena, Type) ((Type *)arena_alloc(arena, 1, sizeof(Type)))
#define ARENA_ARRAY(arena, Type, count) ((Type *)arena_alloc(arena, count, sizeof(Type)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* A growing array, empty when zeroed. A push may move the items. */
#define LIST(Type)                                                                                 \
    struct {                                                                                       \
        Type *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

/* The place of a new last item: `*LIST_PUSH(arena, &list) = item`. */
#define LIST_PUSH(arena, list)                                                                     \
    ((list)->count == (list)->capacity                                                             \
         ? (void)((list)->items =                                                                  \
                      arena_grow(arena, (list)->items, &(list)->capacity, sizeof *(list)->items))  \
         : (void)0,                                                                                \
     &(list)->items[(list)->count++])

/* Doubles an array of *capacity items; the new half is zeroed. */
__attribute__((returns_nonnull)) void *arena_grow(Arena *arena, void *items, size_t *capacity,
                                                  size_t size);
