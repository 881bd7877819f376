/*
 * Finds glibc's blocks with no ledger and no symbols, and puts them in this process's ledger, each
 * with its usable size. The heaps and Ruby's pages go into the list of mappings.
 */
#pragma once

#include "base/buffer.h"
#include "space/glibc_layout.h"

enum { MC_MAX_ARENAS = 4096 };

/* The figures are the bytes of whole chunks, as in mallinfo2. */
struct mc_arena {
    uintptr_t address;    /* 0 for the main one */
    uintptr_t bins;       /* 0 if the arena's own record is not in the core */
    uintptr_t top;        /* the last chunk; known for the main one alone */
    uint64_t found_bytes; /* in its heaps, to hold against its own count */
    uint64_t used_bytes;
    uint64_t used_blocks;
    uint64_t cached_bytes; /* freed, and waiting in a thread's cache */
    uint64_t free_bytes;
    uint64_t top_bytes; /* the part of `free_bytes` at the end, which a trim could return */
};

/* A run of chunks. */
struct mc_heap {
    struct mw_range range;
    struct mc_arena *arena;
};

struct mc_glibc {
    struct mc_arena arenas[MC_MAX_ARENAS];
    size_t arena_count;
    struct mw_buffer heaps;  /* of struct mc_heap */
    struct mw_buffer caches; /* of uintptr_t: blocks that have the size of a thread's cache */
    struct mw_buffer gaps;   /* of struct mw_range: what lies in a heap and is no chunk */
    uint64_t unread_bytes;   /* of the arenas, that should have been chunks */
    unsigned busy_arenas;
    unsigned broken_lists;
    uint64_t mapped_bytes;
    uint64_t mapped_blocks;
    uint64_t used_slot_bytes;
    uint32_t site;               /* of every block */
    const char *other_allocator; /* that is loaded too, or NULL */
};

extern struct mc_glibc mc_glibc;

/* Does all that. It fails if the allocator was not glibc's. `no_ledger` says why it is needed. */
void mc_read_glibc(const char *no_ledger);

/* The rest is for that. Parts of an arena, in bytes from its bins, as from glibc 2.23 to 2.43. */
enum {
    MC_FAST_BINS = 10,
    MC_TOP = -16,
    MC_BINS = 127,
    MC_NEXT_ARENA = 2048,
    MC_THREADS = 2064,
    MC_SYSTEM_BYTES = 2072,
    MC_MOST_SYSTEM_BYTES = 2080,
    MC_ARENA_END = 2088,
};

enum { MC_HEADER = sizeof(struct mw_glibc_chunk) };

/* Finds the arenas, and every heap that they lead to. Returns false if the main heap is still to be
 * found. */
bool mc_find_arenas(void);

/* Follows glibc's own ring of arenas, to count those that are locked, and what was not found of
 * each. */
void mc_check_arenas(void);

/* Whether chunks follow one another from here, as only a heap's do. */
bool mc_begins_chunks(uintptr_t chunk, const struct mc_heap *heap);

/* Adds the heap's blocks. One whose end is only a bound ends at its top or its fence, which is
 * returned. */
uintptr_t mc_walk_heap(const struct mc_heap *heap, bool end_is_known);

/* Takes out the chunks that look used and are in a fast bin or a thread's cache. */
void mc_remove_cached(void);
bool mc_has_size_of_cache(size_t chunk_size);

/* Finds Ruby's heap pages, blocks with a mapping of their own, and any more heaps. */
void mc_search_mappings(bool wants_main_heaps);

/* The name of another allocator that the process has loaded, or has in its program; or NULL. */
const char *mc_loaded_allocator(void);
const char *mc_linked_allocator(void);
