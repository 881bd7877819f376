/* The settings, the state of Ruby, and the owners of mappings. */
#include "../file/contents.h"
#include "../file/libraries.h"
#include "../stand_ins/process.h"
#include "import.h"

#define UNREAD_REASON "of a reason whose text is in an mwrap.so that this machine lacks"

/* A damaged byte may be neither true nor false. */
static bool flag_at(const void *in_core)
{
    char byte;

    mc_copy(in_core, &byte, sizeof(byte));
    return byte;
}

static const char *text_at(const void *in_core, const char *otherwise)
{
    return in_core ? mc_read_text((uintptr_t)in_core, otherwise) : NULL;
}

static void read_texts(_Atomic(const char *) *texts, size_t count, const char *otherwise)
{
    for (size_t i = 0; i < count; i++)
        texts[i] = text_at(texts[i], otherwise);
}

static void each_mapping(void (*visit)(struct mw_mapping mapping))
{
    struct mw_mapping_node node;
    size_t count = 0;

    mc_copy(mc_anchor.mw_mapping_head, &node, sizeof(node));
    for (uintptr_t last = 0; node.next[0]; last = node.mapping.start) {
        mc_copy(node.next[0], &node, sizeof(node));
        mc_check(node.mapping.start > last && node.mapping.end >= node.mapping.start &&
                     node.mapping.end <= 1ULL << MW_ADDRESS_BITS && ++count <= 2 * MW_MAX_MAPPINGS,
                 "list of mappings");
        visit(node.mapping);
    }
}

static void add_if_own(struct mw_mapping mapping)
{
    if (mapping.owner == MW_OWNER_LEDGER)
        mw_mapping_add(mapping.start, mapping.end - mapping.start, mapping.owner);
}

static void add_mapping(struct mw_mapping mapping)
{
    mc_check(mapping.owner < mw_sites_end() ||
                 (mapping.owner >= MW_OWNER_ALLOCATOR && mapping.owner < MW_OWNER_UNKNOWN),
             "list of mappings");
    mw_mapping_add(mapping.start, mapping.end - mapping.start, mapping.owner);
}

void mc_import_own_memory(void)
{
    mc_process.mwrap =
        (struct mw_range){(uintptr_t)mc_anchor.own_start,
                          mw_round_up((uintptr_t)mc_anchor.own_end, mc_core.page_size)};
    mc_check(mc_process.mwrap.start < mc_process.mwrap.end &&
                 mc_process.mwrap.start % mc_core.page_size == 0,
             "addresses");
    each_mapping(add_if_own);
    MC_IMPORT(mw_allocator_extent);
    mc_process.uses_glibc = mw_range_has(mw_allocator_extent, (uintptr_t)mc_anchor.in_glibc);
}

/*
 * The brk heap is the run of anonymous memory that ends at the break. Without address
 * randomisation, that run begins with the program's .bss.
 */
static struct mw_range find_break_heap(void)
{
    uintptr_t end = mc_word((uintptr_t)mc_anchor.break_end);
    const struct mc_segment *first = mc_segment_at(end - 1);

    if (!first || !mc_is_anonymous(first))
        return (struct mw_range){0};
    while (first > mc_core.segments && mc_is_anonymous(first - 1) &&
           first[-1].range.end == first->range.start)
        first--;

    uintptr_t bss_end = mw_round_up(mc_library_at(first->range.start).end, mc_core.page_size);

    return (struct mw_range){MW_MAX(first->range.start, bss_end), end};
}

void mc_import_mappings(void)
{
    each_mapping(add_mapping);
    mw_mapping_was_dropped = flag_at(mc_anchor.mw_mapping_was_dropped);
    mc_process.heap = find_break_heap();
}

static void import_ruby(void)
{
    size_t page_size = mc_anchor.heap_page_size;

    mc_check(page_size >= 1 << 12 && page_size <= 1 << 24 && !(page_size & (page_size - 1)),
             "sizes");
    mc_process.heap_page_size = page_size;
    mw_vm.phase = mc_number_at(MC_MEMBER(mw_vm, phase));
    mw_vm.generation = mc_number_at(MC_MEMBER(mw_vm, generation));
    mw_saw_other_ractors = flag_at(mc_anchor.mw_saw_other_ractors);
    MC_IMPORT(mw_found_interpreter);
    mw_found_interpreter.path = text_at(mw_found_interpreter.path, "");
    mw_found_interpreter.version = text_at(mw_found_interpreter.version, "") ?: "";
    MC_IMPORT(mw_reasons_off);
    read_texts(mw_reasons_off, MW_FEATURES, UNREAD_REASON);
    MC_IMPORT(mw_library_folders);
    read_texts(mw_library_folders, MW_MAX_LIBRARY_FOLDERS, "");
    MC_IMPORT(mw_object_interval);
    MC_IMPORT(mw_object_problem);
    read_texts(&mw_object_problem, 1, UNREAD_REASON);
    MC_IMPORT(mw_last_major_gc);
    MC_IMPORT(mw_gc_stats);
    MC_IMPORT(mw_gc_stat_count);
    mc_check(mw_gc_stat_count <= MW_MAX_GC_STATS, "figures of the GC");
    for (unsigned i = 0; i < mw_gc_stat_count; i++)
        mw_gc_stats[i].name = text_at(mw_gc_stats[i].name, "") ?: "";
}

void mc_import_process(void)
{
    MC_IMPORT(mw_settings);
    mw_settings.folder[sizeof(mw_settings.folder) - 1] = '\0';
    mw_settings.program[sizeof(mw_settings.program) - 1] = '\0';
    mw_settings.host[sizeof(mw_settings.host) - 1] = '\0';
    mw_tracking.began_late = flag_at(MC_MEMBER(mw_tracking, began_late));
    MC_IMPORT(mw_sample_interval);
    MC_IMPORT(mw_bytes_in_use);
    MC_IMPORT(mw_depths);
    MC_IMPORT(mw_stacks_left_out);
    MC_IMPORT(mw_bypasses);
    read_texts(mw_bypasses, MW_MAX_BYPASSES, "a function of the allocator's own");
    import_ruby();
}
