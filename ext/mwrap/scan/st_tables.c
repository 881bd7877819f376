#include "scan/st_tables.h"

#include "vm/ruby_api.h"
#include "vm/vm.h"

/* Ruby's headers leave this out. It is the same from 3.1 to 4.0. */
struct entry {
    st_index_t hash; /* all ones once it is deleted */
    st_data_t key;
    st_data_t value;
};

/* The allocator may round up the size of a block that the ledger does not have. */
const st_table *mw_as_st_table(struct mw_range block)
{
    const st_table *table = (const st_table *)block.start;
    bool fits = block.end - block.start - sizeof(*table) < 2 * sizeof(uintptr_t);

    return fits && mw_vm_owns_code(table->type) ? table : NULL;
}

/* Another record may have a pointer into Ruby at the same place, so its sizes must agree too. */
static bool is_sized_for(const st_table *table, size_t room)
{
    enum { LEAST_POWER = 2, MOST_POWER = 62 };

    return table->entry_power >= LEAST_POWER && table->entry_power <= MOST_POWER &&
           room >> table->entry_power == 1 && table->entries_bound <= room;
}

bool mw_st_filled_entries(struct mw_range parent, struct mw_range *block)
{
    const st_table *table = mw_as_st_table(parent);

    if (!table || (uintptr_t)table->entries != block->start ||
        !is_sized_for(table, (block->end - block->start) / sizeof(struct entry)))
        return false;
    block->end = block->start + table->entries_bound * sizeof(struct entry);
    return true;
}

bool mw_st_word_is_live(uintptr_t entries, uintptr_t word_address)
{
    size_t offset = (word_address - entries) % sizeof(struct entry);

    return offset && ((const struct entry *)(word_address - offset))->hash != ~(st_index_t)0;
}
