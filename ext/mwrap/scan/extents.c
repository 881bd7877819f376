#include "scan/extents.h"

#include <malloc.h>
#include <setjmp.h>
#include <signal.h>
#include <unistd.h>

#include "base/guard.h"
#include "base/next.h"
#include "ledger/sampling.h"
#include "space/glibc_layout.h"
#include "space/space.h"

enum { ALIGNMENT = 16 };

/* Asked about an address that is no block, mimalloc may divide by zero, and others may trap. */
static const int faults[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGTRAP};
static struct sigaction old_actions[MW_COUNT(faults)];
static sigset_t old_mask;
static sigjmp_buf *landing;

static void on_fault(int signal)
{
    if (!landing)
        _exit(signal);
    siglongjmp(*landing, 1);
}

void mw_catch_faults(void)
{
    struct sigaction action = {.sa_handler = on_fault, .sa_flags = SA_NODEFER};
    sigset_t caught;

    sigemptyset(&caught);
    for (size_t i = 0; i < MW_COUNT(faults); i++) {
        sigaction(faults[i], &action, &old_actions[i]);
        sigaddset(&caught, faults[i]);
    }
    sigprocmask(SIG_UNBLOCK, &caught, &old_mask);
}

void mw_stop_catching_faults(void)
{
    sigprocmask(SIG_SETMASK, &old_mask, NULL);
    for (size_t i = 0; i < MW_COUNT(faults); i++)
        sigaction(faults[i], &old_actions[i], NULL);
}

void mw_despite_faults(void (*work)(void *argument), void *argument)
{
    sigjmp_buf *outer = landing;
    sigjmp_buf here;

    if (sigsetjmp(here, 0) == 0) {
        landing = &here;
        work(argument);
    }
    landing = outer;
}

static void add_heap(const struct mw_piece *piece, void *heaps)
{
    if (piece->area->writable && (piece->use == MW_USE_ALLOCATOR || piece->use == MW_USE_UNKNOWN))
        mw_buffer_add(heaps, &(struct mw_range){piece->start, piece->end}, sizeof(struct mw_range));
}

bool mw_extents_init(struct mw_extents *extents)
{
    bool knows_all = !mw_sample_interval && !mw_tracking.began_late;

    *extents = (struct mw_extents){0};
    return (knows_all || mw_space_walk(add_heap, &extents->heaps) == 0) && !extents->heaps.failed &&
           mw_blocks_gather(&extents->blocks);
}

/* Empty if the address is in none. */
static struct mw_range heap_at(const struct mw_extents *extents, uintptr_t address)
{
    const struct mw_range *heaps = (const struct mw_range *)extents->heaps.bytes;
    size_t count = extents->heaps.length / sizeof(*heaps);
    size_t at = mw_range_search(heaps, count, address);

    return at < count && mw_range_has(heaps[at], address) ? heaps[at] : (struct mw_range){0};
}

/*
 * The word before a block is its chunk's size, with flags, and the next chunk's says whether this
 * one is in use. Both must look right, since the pointer may be to the middle of a block.
 */
static size_t glibc_size(uintptr_t start, struct mw_range heap)
{
    enum { HEADER = sizeof(struct mw_glibc_chunk) };
    const size_t *header = (const size_t *)start - 1;
    size_t size = start - heap.start >= HEADER ? *header & ~(size_t)(ALIGNMENT - 1) : 0;

    if (size < MW_LEAST_CHUNK || *header & MW_NO_SUCH_FLAG || size - HEADER > heap.end - start)
        return 0;
    if (*header & MW_CHUNK_IS_MAPPED) {
        size_t page_size = (size_t)getpagesize();

        /* From glibc 2.43, the size of a mapped chunk leaves out its header. */
        return (start - HEADER) % page_size == 0 ? mw_round_up(size, page_size) - HEADER : 0;
    }

    size_t next = size <= heap.end - start ? header[size / sizeof(*header)] : 0;
    bool is_used =
        (next & (MW_PREVIOUS_IN_USE | MW_CHUNK_IS_MAPPED | MW_NO_SUCH_FLAG)) == MW_PREVIOUS_IN_USE;

    return is_used && next > HEADER && next < heap.end - heap.start ? size - sizeof(*header) : 0;
}

static void ask_size(void *argument)
{
    struct mw_extent *extent = argument;

    extent->size = malloc_usable_size((void *)extent->start);
}

struct mw_extent mw_extent_at(const struct mw_extents *extents, uintptr_t address)
{
    uint32_t number = mw_blocks_find(&extents->blocks, address);

    if (number) {
        struct mw_scanned_block *block = &extents->blocks.all[number];

        return (struct mw_extent){block->start, block->size, block};
    }

    struct mw_range heap =
        address % sizeof(void *) ? (struct mw_range){0} : heap_at(extents, address);
    /* Some libraries put a word of their own before what they hand out. */
    struct mw_extent extent = {address - address % ALIGNMENT};

    if (heap.end && mw_allocator_is_glibc())
        extent.size = glibc_size(extent.start, heap);
    else if (heap.end)
        mw_despite_faults(ask_size, &extent);
    return extent.size && extent.size <= heap.end - extent.start ? extent : (struct mw_extent){0};
}
