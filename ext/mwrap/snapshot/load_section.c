#include "snapshot/load_section.h"

#include "base/address_map.h"
#include "ledger/loads.h"
#include "ledger/objects.h"
#include "objects/sampler.h"

/* Keyed by load, plus one. `number` has the bytes of blocks, and `size` those of objects. */
struct sums {
    struct mw_address_map *map;
    bool failed;
};

enum { KEY_SHIFT = 3 };

static void add(struct sums *sums, uint32_t load, uint64_t block_bytes, uint64_t object_bytes)
{
    uintptr_t key = ((uintptr_t)load + 1) << KEY_SHIFT;
    const struct mw_map_entry *old = mw_map_find(sums->map, key);
    struct mw_map_entry sum = {key, block_bytes + (old ? old->number : 0),
                               object_bytes + (old ? old->size : 0)};

    sums->failed |= !mw_map_put(&sums->map, sum);
}

static void add_block(uint32_t load, uint64_t bytes, void *sums)
{
    add(sums, load, bytes, 0);
}

static void add_object(struct mw_object object, void *sums)
{
    add(sums, object.load, 0, (uint64_t)mw_object_bytes(&object));
}

void mw_add_load_section(const struct mw_encoder *encoder)
{
    size_t start = mw_section_begin(encoder->out, "LOAD");
    struct sums sums = {0};

    mw_loads_each_block(add_block, &sums);
    if (mw_sampler_interval())
        mw_objects_walk_loads(add_object, &sums);
    for (const struct mw_map_entry *sum = NULL; (sum = mw_map_next(sums.map, sum));) {
        uint64_t record[] = {(sum->address >> KEY_SHIFT) - 1, sum->number, sum->size};

        if (record[0] <= encoder->nodes)
            mw_buffer_add_numbers(encoder->out, record, MW_COUNT(record));
    }
    encoder->out->failed |= sums.failed;
    mw_map_release(sums.map);
    mw_section_end(encoder->out, start);
}
