/* The headers and notes of an ELF core, from the kernel or from gcore. Nothing in it is trusted. */
#pragma once

#include <elf.h>

#include "copy/freeze.h"

enum { MC_MAX_SEGMENTS = 1 << 20, MC_MAX_NOTE_BYTES = 512 << 20 };

/* A mapping of a file. The range comes first, as in a segment, for mw_range_search_in. */
struct mc_file {
    struct mw_range range;
    uint64_t offset;
    const char *path;
};

struct mc_segment {
    struct mw_range range;
    uint64_t offset;
    uint64_t stored;  /* the bytes that were dumped, from the start of the range */
    uint64_t present; /* those of them that the file still has */
    bool writable;
    bool executable;
    const struct mc_file *file; /* NULL for anonymous memory, and if the notes are missing */
    uint64_t *filled;           /* a bit for each present page that is not all zeros */
    uint64_t filled_bytes;
};

struct mc_core {
    int descriptor;
    uint64_t size;
    uint64_t time;           /* of the file, in microseconds since 1970 */
    uint64_t cut_bytes;      /* that the headers promise and the file lacks */
    uint64_t undumped_bytes; /* of blocks, which only a scan counts */
    size_t page_size;
    struct mc_segment *segments; /* in order, as are the files */
    size_t segment_count;

    /* The rest is from the notes, and is zero without them. */
    struct mc_file *files;
    size_t file_count;
    struct mw_frozen_thread *threads;
    size_t thread_count;
    pid_t pid;
    int signal;
    char title[96];
    uintptr_t program; /* an address in each of these */
    uintptr_t stack;
    uintptr_t vdso;
};

extern struct mc_core mc_core;

void mc_core_open(int descriptor, uint64_t size, uint64_t time);

/* For mc_core_open. `notes` must be aligned, and stay. */
void mc_notes_read(const char *notes, size_t size);

/* For qsort, of items that begin with a range. */
int mc_by_start(const void *first, const void *second);

/* Fails if the bytes are not all there. */
void mc_read_file(uint64_t offset, void *bytes, size_t size);

/* The first segment that ends past the address, or else the end of the array. */
const struct mc_segment *mc_segment_from(uintptr_t address);

/* NULL if there is none at the address. */
const struct mc_segment *mc_segment_at(uintptr_t address);
const struct mc_file *mc_file_at(uintptr_t address);

static inline const struct mc_segment *mc_segments_end(void)
{
    return mc_core.segments + mc_core.segment_count;
}

/* Whether malloc could have had it from the kernel. */
static inline bool mc_is_anonymous(const struct mc_segment *segment)
{
    return segment->writable && !segment->file;
}

/* The end of the segments with no file that follow on from this one, guard pages included. */
uintptr_t mc_anonymous_end(const struct mc_segment *segment);

/* The bytes of writable memory that were cut off or filtered out. */
uint64_t mc_missing_bytes(void);
