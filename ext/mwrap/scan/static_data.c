#include "scan/static_data.h"

#include <link.h>
#include <string.h>

#include "base/address_map.h"
#include "base/guard.h"
#include "base/next.h"
#include "vm/vm.h"

struct libraries {
    bool is_rubys;
    mw_range_visitor *visit;
    void *argument;
};

static int visit_library(struct dl_phdr_info *library, size_t size, void *argument)
{
    const struct libraries *wanted = argument;

    (void)size;
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        const char *start = (const char *)(library->dlpi_addr + segment->p_vaddr);

        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W && !mw_is_own_address(start) &&
            !mw_is_allocator_address(start) && mw_vm_owns_code(start) == wanted->is_rubys)
            wanted->visit((struct mw_range){(uintptr_t)start, (uintptr_t)start + segment->p_memsz},
                          wanted->argument);
    }
    return 0;
}

void mw_each_static_range(bool is_rubys, mw_range_visitor *visit, void *argument)
{
    dl_iterate_phdr(visit_library, &(struct libraries){is_rubys, visit, argument});
}

/* It clears the word if it finds it. */
static void look_for_word(struct mw_range range, void *argument)
{
    uintptr_t *word = argument;

    if (memmem((const void *)range.start, range.end - range.start, word, sizeof(*word)))
        *word = 0;
}

bool mw_is_in_rubys_data(uintptr_t word)
{
    mw_each_static_range(true, look_for_word, &word);
    return !word;
}

struct walk {
    const struct mw_extents *extents;
    mw_extent_visitor *visit;
    void *argument;
    struct mw_buffer queue; /* of struct mw_range */
    struct mw_address_map *seen;
    struct mw_range current;
    bool failed;
};

static void enqueue(struct mw_range range, void *walk)
{
    mw_buffer_add(&((struct walk *)walk)->queue, &range, sizeof(range));
}

static void follow_current(void *argument)
{
    struct walk *walk = argument;

    for (uintptr_t at = mw_round_up(walk->current.start, sizeof(at));
         at + sizeof(at) <= walk->current.end; at += sizeof(at)) {
        uintptr_t word = *(const uintptr_t *)at;
        struct mw_extent extent = mw_extent_at(walk->extents, word);

        if (!word || extent.start != word || mw_map_find(walk->seen, word))
            continue;
        walk->failed |= !mw_map_put(&walk->seen, (struct mw_map_entry){word});
        if (walk->visit(extent, walk->argument))
            enqueue((struct mw_range){word, word + extent.size}, walk);
    }
}

bool mw_each_block_near_ruby(const struct mw_extents *extents, unsigned steps,
                             mw_extent_visitor *visit, void *argument)
{
    struct walk walk = {extents, visit, argument};

    mw_each_static_range(true, enqueue, &walk);
    for (size_t next = 0; steps-- > 0;) {
        for (size_t end = walk.queue.length / sizeof(walk.current); next < end; next++) {
            walk.current = ((const struct mw_range *)walk.queue.bytes)[next];
            mw_despite_faults(follow_current, &walk);
        }
    }
    return !walk.failed && !walk.queue.failed;
}
