#include "trace/serials.h"

static struct mw_address_map *table;

bool mw_serials_put(struct mw_map_entry serial)
{
    return mw_map_put(&table, serial);
}

struct mw_map_entry mw_serials_take(uintptr_t address)
{
    return mw_map_take(&table, address);
}

/* For a heapsort with the oldest block on top. Not qsort, which may call malloc. */
static void sift_down(struct mw_map_entry *heap, size_t count, size_t at)
{
    struct mw_map_entry moving = heap[at];

    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1].number < heap[child].number;
        if (heap[child].number >= moving.number)
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

void mw_serials_drain(void (*visit)(struct mw_map_entry serial))
{
    struct mw_address_map *old = table;
    size_t count = 0;

    table = NULL;
    for (size_t at = 0; old && visit && at < (size_t)1 << old->bits; at++) {
        if (old->slots[at].address)
            old->slots[count++] = old->slots[at];
    }
    for (size_t at = count / 2; at-- > 0;)
        sift_down(old->slots, count, at);
    while (count > 0) {
        visit(old->slots[0]);
        old->slots[0] = old->slots[--count];
        sift_down(old->slots, count, 0);
    }
    mw_map_release(old);
}
