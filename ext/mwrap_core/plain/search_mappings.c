/* Looks at the start of each anonymous page that belongs to no arena's heap. */
#include "../file/contents.h"
#include "../file/output.h"
#include "../stand_ins/process.h"
#include "base/mappings.h"
#include "heaps.h"
#include "ledger/ledger.h"
#include "space/heap_slots.h"
#include "vm/vm.h"

/* From Ruby 3.2, and before. */
static const size_t heap_page_sizes[] = {1 << 16, 1 << 14};

/* From Ruby 3.4, the record of an empty page has no slots, and still points to the page. */
static bool is_empty_heap_page(uintptr_t page)
{
    struct mw_heap_page record = mw_view_page_record(page);
    bool points_back = false;

    for (size_t i = 0; i < MW_COUNT(record.words); i++)
        points_back |= record.words[i] == page;
    return points_back && !record.slot_size && !record.slots && page % heap_page_sizes[0] == 0;
}

static size_t take_heap_page(uintptr_t page, size_t room)
{
    for (size_t i = 0; i < MW_COUNT(heap_page_sizes); i++) {
        size_t size = heap_page_sizes[i];

        if (page % size || size > room)
            continue;

        struct mw_heap_slots slots = mw_view_slots(page, size);

        if (!slots.size && (i > 0 || !is_empty_heap_page(page)))
            continue;
        for (uintptr_t slot = slots.start; slot < slots.end; slot += slots.size)
            mc_glibc.used_slot_bytes +=
                mw_heap_slot_is_free(mw_view(slot, slots.size)) ? 0 : slots.size;
        if (slots.size) {
            mc_process.heap_page_size = size;
            mw_vm.phase = MW_VM_FAST;
        }
        mw_mapping_add(page, size, MW_OWNER_HEAP_PAGES);
        return size;
    }
    return 0;
}

static size_t take_large_block(uintptr_t page, size_t room)
{
    size_t size =
        mw_glibc_mapping_size(*(const struct mw_glibc_chunk *)mw_view(page, MC_HEADER), room);

    if (!size)
        return 0;
    mc_glibc.mapped_bytes += size;
    mc_glibc.mapped_blocks++;
    mw_ledger_add_now(page + MC_HEADER, size - MC_HEADER, (struct mw_origin){mc_glibc.site});
    mw_mapping_add(page, size, MW_OWNER_ALLOCATOR);
    return size;
}

/* When brk fails, the main arena goes on in mappings. They have no header of their own. */
static size_t take_main_heap(uintptr_t page, size_t room)
{
    struct mc_heap heap = {{page, page + room}, &mc_glibc.arenas[0]};

    if (mc_word(page) || !(mc_word(page + sizeof(size_t)) & MW_PREVIOUS_IN_USE) ||
        !mc_begins_chunks(page, &heap))
        return 0;
    heap.range.end = mc_walk_heap(&heap, false);
    heap.arena->found_bytes += heap.range.end - page;
    mw_buffer_add(&mc_glibc.heaps, &heap, sizeof(heap));
    mw_mapping_add(page, heap.range.end - page, MW_OWNER_ALLOCATOR);
    return mw_round_up(heap.range.end - page, mc_core.page_size);
}

void mc_search_mappings(bool wants_main_heaps)
{
    uintptr_t page = 0;
    uintptr_t bound = 0;

    for (const struct mc_segment *one = mc_core.segments; one < mc_segments_end(); one++) {
        if (!mc_is_anonymous(one) || mw_range_has(one->range, mc_core.stack))
            continue;
        bound = one->range.start < bound ? bound : mc_anonymous_end(one);
        for (page = MW_MAX(page, one->range.start); page < one->range.start + one->present;) {
            size_t taken = 0;

            if (mc_page_is_filled(one, page)) {
                struct mw_mapping run = mw_mapping_at(page);
                size_t room = MW_MIN(run.end, bound) - page;

                taken = run.owner != MW_OWNER_UNKNOWN ? room : take_heap_page(page, room);
                taken = taken ?: take_large_block(page, room);
                taken = taken ?: wants_main_heaps ? take_main_heap(page, room) : 0;
            }
            page += taken ?: mc_core.page_size;
        }
    }
}
