#include "output/residency.h"

#include "ledger/mappings.h"
#include "output/words.h"

static void add_usage(struct mw_buffer *out, const struct mw_usage *usage)
{
    mw_add_number(out, "pss", usage->proportional);
    mw_add_number(out, "shared", usage->shared);
    mw_add_number(out, "lazily_freed", usage->lazily_freed);
    mw_add_number(out, "huge", usage->huge);
    mw_add_number(out, "swapped", usage->swapped);
}

void mw_residency_add_parts(struct mw_buffer *out, const struct mw_breakdown *breakdown,
                            const struct mw_objects *objects)
{
    const uint64_t *by_use = breakdown->by_use;
    const struct {
        const char *key;
        uint64_t value;
    } figures[] = {
        {"rss", breakdown->total.resident}, {"malloc", by_use[MW_USE_ALLOCATOR]},
        {"live", breakdown->live},          {"quiet", breakdown->quiet},
        {"rounding", breakdown->rounding},  {"heap_pages", by_use[MW_USE_HEAP_PAGES]},
        {"jit", by_use[MW_USE_CODE]},       {"stacks", by_use[MW_USE_STACKS]},
        {"mapped", by_use[MW_USE_MAPPED]},  {"files", by_use[MW_USE_FILE] + by_use[MW_USE_KERNEL]},
        {"mwrap", by_use[MW_USE_LEDGER]},   {"mappings_dropped", !mw_mappings_are_whole()},
    };

    if (breakdown->error) {
        mw_add_number(out, "errno", (uint64_t)breakdown->error);
        return;
    }
    mw_add_text(out, "allocator", mw_allocator_name(breakdown->allocator));
    for (size_t i = 0; i < MW_COUNT(figures); i++)
        mw_add_number(out, figures[i].key, figures[i].value);
    if (breakdown->is_measured)
        add_usage(out, &breakdown->total);
    if (objects)
        mw_add_number(out, "used_slots", objects->used_slot_bytes);
}

void mw_residency_add_files(struct mw_buffer *out, const struct mw_breakdown *breakdown)
{
    const struct mw_file_mapping *files = (const void *)breakdown->files.bytes;

    for (size_t i = 0; i < breakdown->files.length / sizeof(*files); i++) {
        if (files[i].resident)
            mw_add_number(out, breakdown->paths.bytes + files[i].path, files[i].resident);
    }
}

void mw_residency_add_code(struct mw_buffer *out, const struct mw_objects *objects)
{
    const struct mw_code_file *files = (const void *)objects->files.bytes;

    for (size_t i = 0; i < objects->files.length / sizeof(*files); i++) {
        if (files[i].count) {
            mw_add_number(out, objects->paths.bytes + files[i].path, files[i].count);
            mw_add_digits(out, files[i].bytes);
        }
    }
}
