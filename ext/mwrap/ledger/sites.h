/*
 * Sites: what blocks are charged to. They are numbered from 1 in order of appearance, and never
 * removed. May be used inside malloc.
 *
 * A site is a place or a detail. A place is a Ruby line or a code address. A detail is a place
 * together with a stack, a tag or another kind of memory. A place's figures are those of its
 * blocks, with its details'.
 */
#pragma once

#include "ledger/names.h"

enum {
    MW_SITE_NONE,     /* not tracked */
    MW_SITE_DROPPED,  /* counted, but there was no memory to record the blocks */
    MW_SITE_OVERFLOW, /* recorded, but there was no room for their own site */
    MW_FIRST_SITE,
    MW_MAX_PLACES = 250000,
    MW_MAX_DETAILS = 750000,
    MW_SPARE_DETAILS = 40000, /* further ones, for objects and mappings with no stack */
    MW_MAX_SITES = MW_MAX_PLACES + MW_MAX_DETAILS + MW_SPARE_DETAILS + MW_FIRST_SITE,
};

/* What a site holds. For objects, the label that has their class's name is added. */
enum { MW_BLOCKS, MW_MAPPINGS, MW_OBJECTS };

struct mw_site_key {
    const struct mw_name *file; /* a source file, or the library that holds `address` */
    uintptr_t address;          /* 0 for a line of source */
    int64_t position;           /* the line, or the address's offset in its library */
};

struct mw_detail {
    uint32_t place;
    uint32_t ruby; /* a node of stacks.h, as is `native` */
    uint32_t native;
    uint32_t tag;
    uint32_t thread; /* the label that has the thread's name */
    uint32_t kind;
};

struct mw_site {
    union {
        struct mw_site_key key;
        struct mw_detail detail;
        uint64_t words[3]; /* either of them, to hash and compare */
    };
    _Atomic uint32_t next_detail; /* links a place to the details of its blocks */
    bool is_detail;
    bool allocated_before_reset;
    _Atomic uint16_t stacks_wanted; /* for a place: how many more of its blocks get a whole one */
    /* The most bytes of its objects that a GC left to one run, and 0 until a GC has judged any. */
    uint64_t most_kept;
};

/*
 * A site's live figures that a reset moved out of the shards' counters. Add them to the counters'
 * difference; either part alone may have wrapped.
 */
struct mw_carried {
    _Atomic uint64_t bytes;
    _Atomic uint64_t blocks;
};

bool mw_sites_init(void);

/* MW_SITE_OVERFLOW past the limits or without memory. */
uint32_t mw_site_intern(struct mw_site_key key);
uint32_t mw_site_for_line(const char *path, size_t length, int line);

/* MW_SITE_NONE past the limit or without memory. */
uint32_t mw_site_for_detail(struct mw_detail detail);

/* The same for a block, but faster. `ruby` must be 0, or a stack whose innermost line is `place`.
 */
uint32_t mw_site_for_block(uint32_t place, uint32_t ruby, uint32_t tag);
uint32_t mw_place_of(uint32_t site);
uint32_t mw_kind_of(uint32_t site);

/* MW_SITE_NONE when there is none. */
uint32_t mw_site_find(struct mw_site_key key);

/* One more than the highest number so far. */
uint32_t mw_sites_end(void);
struct mw_site *mw_site(uint32_t number);
struct mw_carried *mw_carried(uint32_t site);
