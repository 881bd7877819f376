#include "scan/ledger_lines.h"

#include <inttypes.h>
#include <string.h>

#include "base/address_map.h"
#include "base/buffer.h"
#include "base/elf.h"
#include "base/guard.h"
#include "base/memory.h"
#include "base/procfs.h"
#include "base/sort.h"
#include "ledger/objects.h"
#include "ledger/registrations.h"
#include "ledger/sampling.h"
#include "ledger/sites.h"
#include "locate/focus.h"
#include "objects/sampler.h"
#include "scan/filling.h"
#include "scan/owners.h"
#include "scan/static_data.h"
#include "vm/ruby_api.h"

/* A site gets a MADE line for each this many of its bytes. */
enum { BYTES_BETWEEN_LINES = 4096 };
/* What is new, and what is in one of Ruby's tables, are counted under keys of their own. */
enum { NEW = 1, TABLE = 2, KEYS_OF_A_SITE = 4 };

struct lines {
    FILE *out;
    int page_map;
    uint64_t *unwritten; /* by key */
    uint32_t sites_end;
    struct mw_address_map *samples; /* of objects: `number` is the key, and `size` the bytes */
    struct mw_address_map *symbols; /* by a Symbol's text: `number` is the Symbol */
    bool failed;
};

static uint64_t key_of(uint32_t site, bool is_new)
{
    return (uint64_t)site * KEYS_OF_A_SITE + (is_new ? NEW : 0);
}

static void count(struct lines *lines, uint64_t key, uintptr_t object, uint64_t bytes)
{
    uint64_t site = key / KEYS_OF_A_SITE;

    if (!bytes || site < MW_FIRST_SITE || site >= lines->sites_end ||
        (lines->unwritten[key] += bytes) < BYTES_BETWEEN_LINES)
        return;

    const struct mw_map_entry *text = mw_map_find(lines->symbols, object);

    if (text)
        object = text->number;
    fprintf(lines->out,
            "{\"type\":\"MADE\", \"object\":\"0x%" PRIxPTR "\", \"site\":%" PRIu64
            ", \"bytes\":%" PRIu64 "%s%s}\n",
            object, site, lines->unwritten[key], key & NEW ? ", \"new\":1" : "",
            key & TABLE ? ", \"table\":1" : "");
    lines->unwritten[key] = 0;
}

/* Counts `bytes` of a block, which may be a sample. What it has filled is new. */
static void count_weighed(struct lines *lines, const struct mw_scanned_block *block,
                          uintptr_t object, uint64_t bytes, unsigned flags)
{
    double weight = (double)mw_weigh(block->size).bytes / (double)MW_MAX(block->size, 1);
    uint64_t filled = mw_filled_bytes(lines->page_map, block);

    filled = MW_MIN(filled, bytes);
    count(lines, key_of(block->site, block->is_new) | flags, object,
          (uint64_t)((double)(bytes - filled) * weight));
    count(lines, key_of(block->site, true) | flags, object, (uint64_t)((double)filled * weight));
}

/* Its site is only the line that last enlarged it. */
static void write_table(const struct mw_scanned_block *block, void *argument)
{
    struct lines *lines = argument;

    count_weighed(lines, block, 0, mw_written_bytes(lines->page_map, block->start, block->size),
                  TABLE);
}

/*
 * The VM reports some of Ruby's tables as its own. Others are objects: a hidden Hash has the
 * Symbols up to Ruby 3.4, and from 4.0 a set has them, and another the frozen Strings.
 */
static bool is_rubys_bookkeeping(const struct mw_scanned_block *block, uintptr_t object)
{
    /* Compiled code has many small hidden Hashes, and the search is slow. */
    enum { LEAST_TABLE = 128 * 1024 };

    if (RB_BUILTIN_TYPE(object) == RUBY_T_HASH)
        return !RBASIC(object)->klass && block->size >= LEAST_TABLE && mw_is_in_rubys_data(object);
    return mw_has_data_type(object, "VM") || mw_has_data_type(object, "VM/concurrent_set");
}

static void write_block(const struct mw_scanned_block *block, uintptr_t object, void *lines)
{
    if (object && is_rubys_bookkeeping(block, object))
        write_table(block, lines);
    else
        count_weighed(lines, block, object, block->size, 0);
}

/*
 * An idle thread uses about this part. In full, or by their resident pages, which earlier blocks
 * may have written, the stacks of a few threads would outweigh a leak of their line.
 */
static void write_stack(const struct mw_scanned_block *block, uintptr_t thread, void *lines)
{
    enum { PARTS = 64 };

    count(lines, key_of(block->site, block->is_new), thread, mw_weigh(block->size).bytes / PARTS);
}

static void write_object(uintptr_t object, uint64_t native, void *argument)
{
    struct lines *lines = argument;
    const struct mw_map_entry *sample = mw_map_find(lines->samples, object);

    if (sample)
        count(lines, sample->number, object, sample->size);
    if (native)
        fprintf(lines->out,
                "{\"type\":\"NATIVE\", \"object\":\"0x%" PRIxPTR "\", \"bytes\":%" PRIu64 "}\n",
                object, native);
}

/* The copy's GC has freed some of them, so they are looked up from the heap, and never read. */
static void note_sample(struct mw_object object, void *argument)
{
    struct lines *lines = argument;

    lines->failed |=
        !mw_map_put(&lines->samples,
                    (struct mw_map_entry){object.address,
                                          key_of(object.site, mw_is_since_focus(object.generation)),
                                          (size_t)mw_object_bytes(&object)});
}

/* Ruby keeps a Symbol's text in a table of its own, for as long as the program keeps the Symbol. */
static int note_symbols(void *start, void *end, size_t slot_size, void *argument)
{
    struct lines *lines = argument;

    for (VALUE object = (VALUE)start; object < (VALUE)end; object += slot_size) {
        if (RB_BUILTIN_TYPE(object) == RUBY_T_SYMBOL && rb_sym2str(object))
            lines->failed |=
                !mw_map_put(&lines->symbols, (struct mw_map_entry){rb_sym2str(object), object});
    }
    return 0;
}

struct registration {
    const void *caller;
    uintptr_t object;
};

static void note_registration(uintptr_t object, const void *caller, void *all)
{
    if (!RB_SPECIAL_CONST_P(object))
        mw_buffer_add(all, &(struct registration){caller, object}, sizeof(struct registration));
}

static bool is_before(const void *first, const void *second)
{
    return ((const struct registration *)first)->caller <
           ((const struct registration *)second)->caller;
}

static void write_file_name(FILE *out, const char *path)
{
    for (const char *letter = strrchr(path, '/') ? strrchr(path, '/') + 1 : path; *letter; letter++)
        putc((unsigned char)*letter < ' ' || *letter == '"' || *letter == '\\' ? '?' : *letter,
             out);
}

/* One root for each extension that has registered something. */
static void write_extension_roots(FILE *out)
{
    struct mw_buffer buffer = {0};

    mw_registrations_each(note_registration, &buffer);

    struct registration *next = (struct registration *)buffer.bytes;
    const struct registration *end = next + buffer.length / sizeof(*next);

    mw_sort(next, (size_t)(end - next), sizeof(*next), &(struct registration){0}, is_before);
    while (next < end) {
        struct dl_phdr_info library = mw_elf_find(next->caller);
        struct mw_range extent = mw_elf_extent(&library);

        fputs("{\"type\":\"ROOT\", \"root\":\"extension ", out);
        write_file_name(out, library.dlpi_name ? library.dlpi_name : "(unloaded)");
        fprintf(out, "\", \"references\":[\"0x%" PRIxPTR "\"", next->object);
        for (next++; next < end && mw_range_has(extent, (uintptr_t)next->caller); next++)
            fprintf(out, ", \"0x%" PRIxPTR "\"", next->object);
        fputs("]}\n", out);
    }
}

bool mw_write_ledger_lines(FILE *out)
{
    uint8_t state = mw_suspend_hooks();
    struct lines lines = {out, mw_proc_open("/proc/self/pagemap"),
                          mw_memory_map(KEYS_OF_A_SITE * sizeof(uint64_t) * mw_sites_end()),
                          mw_sites_end()};
    const char *coverage = mw_sample_interval ? "sampled" : mw_tracking.began_late ? "late" : "all";

    fprintf(out, "{\"type\":\"LEDGER\", \"name\":\"%s\"}\n", coverage);
    write_extension_roots(out);
    if (mw_sampler_interval())
        mw_objects_walk(note_sample, &lines);
    rb_objspace_each_objects(note_symbols, &lines);

    struct mw_owner_visitors visitors = {write_block, write_stack, write_table, write_object,
                                         &lines};
    bool is_whole = lines.unwritten && !lines.failed && mw_find_owners(visitors, lines.page_map);

    mw_resume_hooks(state);
    return is_whole;
}
