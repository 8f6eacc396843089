#include "base/arena.h"

#include <malloc.h>
#include <stdalign.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"

/* Under AddressSanitizer every allocation stands alone, so that overruns are seen. */
#ifdef PRERUN_SANITIZE
enum { LARGEST_POOLED_BYTES = 0, MAPS_CHUNKS = false };
#else
enum { LARGEST_POOLED_BYTES = 8 << 10, MAPS_CHUNKS = true };
#endif
/* Pools double, since most arenas are scratch space that holds little. */
enum { FIRST_POOL_BYTES = 512, MOST_POOL_BYTES = 64 << 10 };

/* A large array is mapped by itself, in huge pages where the system has them. It then grows without
 * being copied. */
enum { LEAST_MAPPED_BYTES = 4 << 20 };

typedef struct Chunk {
    struct Chunk *next;
    struct Chunk **link; /* what points at this chunk */
    size_t mapped_bytes; /* 0 when it is malloc's */
    char padding[CACHE_LINE_BYTES - 2 * sizeof(void *) - sizeof(size_t)];
    alignas(max_align_t) unsigned char bytes[];
} Chunk;

typedef struct Deferred {
    struct Deferred *next;
    void (*release)(void *);
    void *handle;
} Deferred;

struct Arena {
    Chunk *chunks;
    Deferred *deferred;
    unsigned char *pool;
    size_t pool_bytes, pool_free_bytes;
};

static _Noreturn void out_of_memory(void) {
    fputs("prerun: this machine ran out of memory\n", stderr);
    _exit(STATUS_FAILED);
}

static size_t total_bytes(size_t count, size_t size) {
    if (size != 0 && count > SIZE_MAX / 4 / size)
        out_of_memory();
    return count * size;
}

/* The end of malloc's heap when huge pages were last asked for it; NULL where none are wanted. */
static char *heap_end;

void arenas_keep_freed_memory(void) {
    mallopt(M_MMAP_THRESHOLD, LEAST_MAPPED_BYTES);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
    mallopt(M_TOP_PAD, 16 << 20);
    heap_end = sbrk(0);
}

/* A large simulation jumps all over its memory, and with small pages waits for their addresses. */
static void ask_for_huge_pages(void) {
    char *end = sbrk(0);
    if (end > heap_end) {
        char *start = heap_end - (uintptr_t)heap_end % (uintptr_t)getpagesize();
        madvise(start, (size_t)(end - start), MADV_HUGEPAGE);
    }
    heap_end = end;
}

Arena *arena_new(void) {
    Arena *arena = calloc(1, sizeof *arena);
    if (!arena)
        out_of_memory();
    return arena;
}

static void free_chunk(Chunk *chunk) {
    if (chunk->mapped_bytes > 0)
        munmap(chunk, chunk->mapped_bytes);
    else
        free(chunk);
}

/* All but the chunk whose bytes are `spared`, which it returns. */
static Chunk *release_all(Arena *arena, const unsigned char *spared) {
    Chunk *kept = NULL;
    for (Deferred *deferred = arena->deferred; deferred; deferred = deferred->next)
        deferred->release(deferred->handle);
    for (Chunk *chunk = arena->chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        if (chunk->bytes == spared)
            kept = chunk;
        else
            free_chunk(chunk);
    }
    return kept;
}

void arena_free(Arena *arena) {
    if (arena)
        release_all(arena, NULL);
    free(arena);
}

void arena_clear(Arena *arena) {
    size_t used_bytes = arena->pool_bytes - arena->pool_free_bytes;
    Chunk *pool = release_all(arena, arena->pool ? arena->pool - used_bytes : NULL);
    *arena = (Arena){.chunks = pool, .pool_bytes = pool ? arena->pool_bytes : 0};
    if (!pool)
        return;
    *pool = (Chunk){.link = &arena->chunks};
    arena->pool = memset(pool->bytes, 0, used_bytes);
    arena->pool_free_bytes = arena->pool_bytes;
}

static void relink(Chunk *chunk) {
    *chunk->link = chunk;
    if (chunk->next)
        chunk->next->link = &chunk->next;
}

static Chunk *mapped_chunk(void *mapping, size_t bytes) {
    if (mapping == MAP_FAILED)
        out_of_memory();
    madvise(mapping, bytes, MADV_HUGEPAGE);
    Chunk *chunk = mapping;
    chunk->mapped_bytes = bytes;
    return chunk;
}

static void *add_chunk(Arena *arena, size_t bytes) {
    size_t total = sizeof(Chunk) + bytes;
    Chunk *chunk = MAPS_CHUNKS && bytes >= LEAST_MAPPED_BYTES
                       ? mapped_chunk(mmap(NULL, total, PROT_READ | PROT_WRITE,
                                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                                      total)
                       : calloc(1, total);
    if (!chunk)
        out_of_memory();
    if (heap_end)
        ask_for_huge_pages();
    chunk->next = arena->chunks;
    chunk->link = &arena->chunks;
    relink(chunk);
    return chunk->bytes;
}

void *arena_alloc(Arena *arena, size_t count, size_t size) {
    size_t bytes = total_bytes(count, size);
    if (bytes == 0 || bytes > LARGEST_POOLED_BYTES)
        return add_chunk(arena, bytes);
    bytes = (bytes + sizeof(double) - 1) & ~(sizeof(double) - 1);
    if (bytes > arena->pool_free_bytes) {
        size_t wanted = 2 * (bytes > arena->pool_bytes ? bytes : arena->pool_bytes);
        arena->pool_bytes = arena->pool_free_bytes = wanted < FIRST_POOL_BYTES  ? FIRST_POOL_BYTES
                                                     : wanted > MOST_POOL_BYTES ? MOST_POOL_BYTES
                                                                                : wanted;
        arena->pool = add_chunk(arena, arena->pool_bytes);
    }
    void *place = arena->pool;
    arena->pool += bytes;
    arena->pool_free_bytes -= bytes;
    return place;
}

void *arena_grow(Arena *arena, void *items, size_t *capacity, size_t size) {
    size_t old_bytes = *capacity * size;
    *capacity = *capacity ? *capacity * 2 : 4;
    if (old_bytes <= LARGEST_POOLED_BYTES) {
        void *grown = arena_alloc(arena, *capacity, size);
        return old_bytes > 0 ? memcpy(grown, items, old_bytes) : grown;
    }
    Chunk *old = (Chunk *)((unsigned char *)items - offsetof(Chunk, bytes));
    if (old->mapped_bytes > 0) {
        size_t total = sizeof(Chunk) + total_bytes(*capacity, size);
        Chunk *chunk = mapped_chunk(mremap(old, old->mapped_bytes, total, MREMAP_MAYMOVE), total);
        relink(chunk);
        return chunk->bytes;
    }
    void *grown = memcpy(arena_alloc(arena, *capacity, size), items, old_bytes);
    *old->link = old->next;
    if (old->next)
        old->next->link = old->link;
    free(old);
    return grown;
}

void *arena_copy(Arena *arena, const void *items, size_t count, size_t size) {
    void *copy = arena_alloc(arena, count, size);
    return count > 0 ? memcpy(copy, items, count * size) : copy;
}

char *arena_text(Arena *arena, const char *text, size_t length) {
    char *copy = arena_alloc(arena, length + 1, 1);
    return length > 0 ? memcpy(copy, text, length) : copy;
}

char *arena_vprintf(Arena *arena, const char *format, va_list args) {
    va_list again;
    va_copy(again, args);
    int length = vsnprintf(NULL, 0, format, args);
    size_t bytes = (size_t)(length > 0 ? length : 0) + 1;
    char *text = arena_alloc(arena, bytes, 1);
    vsnprintf(text, bytes, format, again);
    va_end(again);
    return text;
}

char *arena_printf(Arena *arena, const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = arena_vprintf(arena, format, args);
    va_end(args);
    return text;
}

void arena_defer(Arena *arena, void (*release)(void *), void *handle) {
    Deferred *deferred = ARENA_NEW(arena, Deferred);
    *deferred = (Deferred){.next = arena->deferred, .release = release, .handle = handle};
    arena->deferred = deferred;
}
