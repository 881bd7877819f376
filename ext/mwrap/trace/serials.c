#include "trace/serials.h"

#include "base/memory.h"

enum { FIRST_BITS = 12 };

/* One pointer replaces the whole table, so a fork finds the old one or the new. */
struct table {
    unsigned bits;
    size_t count;
    struct mw_serial slots[];
};

static struct table *table;

static size_t bytes_for(unsigned bits)
{
    return sizeof(struct table) + (sizeof(struct mw_serial) << bits);
}

static size_t mask_of(const struct table *of)
{
    return ((size_t)1 << of->bits) - 1;
}

static size_t home_of(const struct table *in, uintptr_t address)
{
    return (address >> 3) * 0x9e3779b97f4a7c15U >> (64 - in->bits);
}

static struct mw_serial *slot_for(struct table *in, uintptr_t address)
{
    size_t at = home_of(in, address);

    while (in->slots[at].address && in->slots[at].address != address)
        at = (at + 1) & mask_of(in);
    return &in->slots[at];
}

static void release(struct table *old)
{
    if (old) {
        mw_memory_count(-(ptrdiff_t)bytes_for(old->bits));
        mw_memory_unmap(old, bytes_for(old->bits));
    }
}

static bool grow(void)
{
    struct table *old = table;
    unsigned bits = old ? old->bits + 1 : FIRST_BITS;
    struct table *larger = mw_memory_map(bytes_for(bits));
    if (!larger)
        return false;

    mw_memory_count((ptrdiff_t)bytes_for(bits));
    *larger = (struct table){bits, old ? old->count : 0};
    for (size_t at = 0; old && at <= mask_of(old); at++) {
        if (old->slots[at].address)
            *slot_for(larger, old->slots[at].address) = old->slots[at];
    }
    MW_IN_ORDER();
    table = larger;
    MW_IN_ORDER();
    release(old);
    return true;
}

bool mw_serials_put(struct mw_serial serial)
{
    if ((!table || 3 * table->count > 2 * mask_of(table)) && !grow())
        return false;

    struct mw_serial *slot = slot_for(table, serial.address);
    table->count += !slot->address;
    *slot = serial;
    return true;
}

struct mw_serial mw_serials_take(uintptr_t address)
{
    struct mw_serial *slot = table ? slot_for(table, address) : NULL;
    if (!slot || !slot->address)
        return (struct mw_serial){0};

    struct mw_serial taken = *slot;
    size_t mask = mask_of(table);
    size_t hole = (size_t)(slot - table->slots);

    /* Entries that were displaced past the hole move back into it. */
    for (size_t at = (hole + 1) & mask; table->slots[at].address; at = (at + 1) & mask) {
        if (((at - home_of(table, table->slots[at].address)) & mask) >= ((at - hole) & mask)) {
            table->slots[hole] = table->slots[at];
            hole = at;
        }
    }
    table->slots[hole].address = 0;
    table->count--;
    return taken;
}

/* For a heapsort with the oldest block on top. Not qsort, which may call malloc. */
static void sift_down(struct mw_serial *heap, size_t count, size_t at)
{
    struct mw_serial moving = heap[at];

    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1].number < heap[child].number;
        if (heap[child].number >= moving.number)
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

void mw_serials_drain(void (*visit)(struct mw_serial serial))
{
    struct table *old = table;
    size_t count = 0;

    table = NULL;
    for (size_t at = 0; old && visit && at <= mask_of(old); at++) {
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
    release(old);
}
