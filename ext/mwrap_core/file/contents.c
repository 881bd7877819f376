#include "contents.h"

#include <string.h>
#include <unistd.h>

#include "output.h"

enum { PIECE_SIZE = 1 << 20, WORD_BITS = 64 };
enum { WINDOWS = 127, LEAST_REACH = 256 };

/*
 * A read costs about as much as copying a few pages. So a window starts small, and grows for as
 * long as it is asked for the same part of memory.
 */
struct window {
    struct mw_range range;
    uintptr_t part; /* an address, in units of MW_LARGEST_VIEW */
    size_t reach;
    _Alignas(16) char bytes[2 * MW_LARGEST_VIEW];
};

static struct window windows[WINDOWS];

/* Cores have holes where pages were never used, and a runtime may reserve many gigabytes. */
static uint64_t skip_hole(const struct mc_segment *segment, uint64_t at)
{
    off_t data = lseek(mc_core.descriptor, (off_t)(segment->offset + at), SEEK_DATA);

    return data < 0 ? at : ((uint64_t)data - segment->offset) & -mc_core.page_size;
}

static void fill_segment(struct mc_segment *segment, char *piece, uint64_t done)
{
    size_t page_size = mc_core.page_size;

    segment->filled = mc_array(segment->present / page_size / WORD_BITS, sizeof(uint64_t));
    for (uint64_t at = 0;
         at < segment->present && (at = skip_hole(segment, at)) < segment->present;) {
        size_t size = MW_MIN(segment->present - at, PIECE_SIZE);

        mc_read_file(segment->offset + at, piece, size);
        for (const char *page = piece; page < piece + size; page += page_size, at += page_size) {
            if (!page[0] && memcmp(page, page + 1, page_size - 1) == 0)
                continue;
            segment->filled[at / page_size / WORD_BITS] |= 1ULL << at / page_size % WORD_BITS;
            segment->filled_bytes += page_size;
        }
        mc_progress("Reading", done + at, mc_core.size);
    }
}

void mc_find_filled_pages(void)
{
    static char piece[PIECE_SIZE];
    uint64_t done = 0;

    for (size_t i = 0; i < mc_core.segment_count; i++) {
        fill_segment(&mc_core.segments[i], piece, done);
        done += mc_core.segments[i].present;
    }
}

bool mc_page_is_filled(const struct mc_segment *segment, uintptr_t address)
{
    uint64_t at = address - segment->range.start;
    uint64_t page = at / mc_core.page_size;

    return at < segment->present && segment->filled[page / WORD_BITS] >> page % WORD_BITS & 1;
}

/* With no `bytes`, it only counts. The kernel stores nothing of an unwritten mapping. */
static size_t copy_out(uintptr_t address, char *bytes, size_t size)
{
    uintptr_t end = address + size;
    size_t found = 0;

    for (const struct mc_segment *one = mc_segment_from(address);
         one < mc_segments_end() && one->range.start < end; one++) {
        bool is_unwritten = !one->stored && mc_is_anonymous(one);
        uintptr_t from = MW_MAX(address, one->range.start);
        uintptr_t to = MW_MIN(end, is_unwritten ? one->range.end : one->range.start + one->present);

        if (from >= to)
            continue;
        if (bytes && !is_unwritten)
            mc_read_file(one->offset + (from - one->range.start), bytes + (from - address),
                         to - from);
        found += to - from;
    }
    return found;
}

bool mc_has(uintptr_t address, size_t size)
{
    return copy_out(address, NULL, size) == size;
}

bool mc_read(uintptr_t address, void *bytes, size_t size)
{
    memset(bytes, 0, size);
    return copy_out(address, bytes, size) == size;
}

static MW_NOINLINE void move_window(struct window *window, uintptr_t address, size_t size)
{
    uintptr_t part = address / MW_LARGEST_VIEW;
    size_t reach = window->reach && window->part == part
                       ? MW_MIN(16 * window->reach, MW_LARGEST_VIEW)
                       : LEAST_REACH;
    struct mw_range range = {address & -reach, mw_round_up(address + size, reach)};

    window->range = range;
    window->part = part;
    window->reach = reach;
    mc_read(range.start, window->bytes, range.end - range.start);
}

const void *mw_view(uintptr_t address, size_t size)
{
    struct window *window = &windows[address / MW_LARGEST_VIEW % WINDOWS];

    if (!mw_range_has(window->range, address) || size > window->range.end - address)
        move_window(window, address, size);
    return window->bytes + (address - window->range.start);
}

/* With no notes, a library's data can be told from a heap only by its size. */
static bool may_be_static(const struct mc_segment *segment)
{
    enum { LARGEST_UNNAMED = 1 << 20 };

    return segment->writable &&
           (mc_core.file_count ? segment->file != NULL : segment->stored <= LARGEST_UNNAMED);
}

bool mc_each_static_word(bool (*visit)(uintptr_t address, uintptr_t word))
{
    for (const struct mc_segment *one = mc_segments_end(); one-- > mc_core.segments;) {
        uintptr_t start = one->range.start;

        for (uintptr_t page = start + (may_be_static(one) ? one->present : 0); page > start;) {
            uintptr_t address = page;

            page -= mc_core.page_size;
            while (address > page && mc_page_is_filled(one, page)) {
                address -= sizeof(uintptr_t);
                if (visit(address, mc_word(address)))
                    return true;
            }
        }
    }
    return false;
}
