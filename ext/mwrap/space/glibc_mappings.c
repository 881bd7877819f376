#include "space/glibc_mappings.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "base/elf.h"
#include "base/next.h"
#include "base/procfs.h"
#include "space/glibc_layout.h"

/* Reads the library's own ELF headers, because the loader's list needs a lock. */
static uintptr_t find_object_end(int memory, uintptr_t start)
{
    enum { MOST_SEGMENTS = 24 };
    ElfW(Ehdr) header;
    ElfW(Phdr) segments[MOST_SEGMENTS];

    if (!mw_peek(memory, start, &header, sizeof(header)) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > MOST_SEGMENTS ||
        !mw_peek(memory, start + header.e_phoff, segments, header.e_phnum * sizeof(*segments)))
        return start;

    struct mw_range extent =
        mw_elf_extent(&(struct dl_phdr_info){.dlpi_phdr = segments, .dlpi_phnum = header.e_phnum});
    size_t page_size = (size_t)getpagesize();
    return start + mw_round_up(extent.end - (extent.start & -page_size), page_size);
}

static uintptr_t static_data_end(struct mw_glibc_mappings *glibc)
{
    if (!glibc->object_end && glibc->object_start)
        glibc->object_end = find_object_end(glibc->memory, glibc->object_start);
    return glibc->object_end;
}

/*
 * glibc keeps a thread's descriptor at the top of its stack. It is recognised by its empty list of
 * robust mutexes, which on aarch64 lies up to 452 words down.
 */
static bool is_stack_top(int memory, uintptr_t top)
{
    enum { RECORD_WORDS = 512 };
    uintptr_t words[RECORD_WORDS];
    uintptr_t first = top - sizeof(words);
    uintptr_t list_to_lock =
        offsetof(pthread_mutex_t, __data.__lock) - offsetof(pthread_mutex_t, __data.__list.__next);

    if (!mw_peek(memory, first, words, sizeof(words)))
        return false;
    for (size_t i = 0; i + 1 < RECORD_WORDS; i++) {
        if (words[i] == first + i * sizeof(*words) && words[i + 1] == list_to_lock)
            return true;
    }
    return false;
}

/* Older kernels merge a stack with the mapping above it, so the usual stack sizes are tried too. */
static uintptr_t stack_end(int memory, const struct mw_piece *rest)
{
    enum { LEAST_STACK = 64 * 1024, LARGEST_STACK = 64 << 20 };

    if (is_stack_top(memory, rest->end))
        return rest->end;
    if (!rest->after_guard)
        return 0;
    for (size_t size = LEAST_STACK; size <= LARGEST_STACK && size < rest->end - rest->start;
         size *= 2) {
        if (is_stack_top(memory, rest->start + size))
            return rest->start + size;
    }
    return 0;
}

static uintptr_t large_block_end(int memory, const struct mw_piece *rest)
{
    struct mw_glibc_chunk header;

    if (!mw_allocator_is_glibc() || !mw_peek(memory, rest->start, &header, sizeof(header)))
        return 0;
    return rest->start + mw_glibc_mapping_size(header, rest->end - rest->start);
}

static struct mw_piece first_part(struct mw_glibc_mappings *glibc, struct mw_piece rest)
{
    uintptr_t end = static_data_end(glibc);
    enum mw_use use = MW_USE_FILE;

    if (end <= rest.start) {
        end = large_block_end(glibc->memory, &rest);
        use = MW_USE_ALLOCATOR;
    }
    if (end <= rest.start) {
        end = stack_end(glibc->memory, &rest);
        use = MW_USE_STACKS;
    }
    if (end <= rest.start)
        return rest;
    return (struct mw_piece){rest.start, MW_MIN(end, rest.end), use, 0, rest.area};
}

void mw_glibc_mappings_refine(struct mw_glibc_mappings *glibc, const struct mw_piece *piece,
                              mw_piece_visitor *visit, void *argument)
{
    const struct mw_area *area = piece->area;

    /*
     * Reading a device's mapping may have side effects, and reading a shared mapping makes pages
     * resident.
     */
    if (piece->use == MW_USE_FILE && area->offset == 0 && area->readable && !area->shared &&
        area->usage.resident && strncmp(area->name, "/dev/", strlen("/dev/")) != 0)
        *glibc = (struct mw_glibc_mappings){glibc->memory, area->start};
    if (piece->use != MW_USE_UNKNOWN || area->shared || !area->writable || !area->usage.resident) {
        visit(piece, argument);
        return;
    }
    for (struct mw_piece rest = *piece; rest.start < rest.end;) {
        struct mw_piece part = first_part(glibc, rest);

        visit(&part, argument);
        rest.start = part.end;
        rest.after_guard = false;
    }
}
