#include "scan/owners.h"

#include <string.h>

#include "base/address_map.h"
#include "base/guard.h"
#include "ledger/sampling.h"
#include "ledger/sites.h"
#include "scan/st_tables.h"
#include "scan/static_data.h"
#include "space/page_map.h"
#include "vm/ruby_api.h"
#include "vm/vm.h"

/* A pointer this far into a block still counts as one to its start, past a library's header. */
enum { LONGEST_HEADER = 16 };
/*
 * As a last resort one counts near either end, as SQLite's to the record behind a page. Between
 * them, it is more likely a stale word that points to what lay there before the block.
 */
enum { LONGEST_OFFSET = 8192, LONGEST_TRAILER = 512 };
enum reach { TO_HEADER, TO_ENDS, ANYWHERE };
/* Sizes that objects report leave out small things, such as a terminator. */
enum { SLACK_BYTES = 64, LARGE_BLOCK = 256 * 1024 };
/*
 * From Ruby's static data, a step leads to the VM, one more to its parts, such as the GC, and a
 * third to their tables. None of those records is large. Further off, stale words point anywhere.
 */
enum { STEPS_TO_PARTS = 2, STEPS_TO_TABLES = 3, LARGEST_RECORD = 64 * 1024 };

/* An object of an extension. Owner 0 stands for C code. */
struct owner {
    uintptr_t object;
    uint64_t reported; /* the part of its reported size that no block has been found for */
    uint64_t beyond;
};

/* Memory whose pointers are to be followed. */
struct claim {
    struct mw_range range;
    size_t owner;
    bool is_spent;    /* following it again, with the insides, would find nothing */
    bool has_entries; /* of one of Ruby's hash tables */
};

struct search {
    struct mw_owner_visitors visitors;
    struct mw_extents extents;
    struct mw_address_map *unknown_claimed; /* of blocks that the ledger does not have */
    struct mw_address_map *rubys_unknown;   /* the VM's own among those */
    struct mw_buffer owners;
    struct mw_buffer claims; /* in order of discovery, so it is also the queue */
    size_t owned_claims_end; /* all later claims are those of C code */
    int page_map;
    bool failed;

    struct claim current;
    struct owner *owner; /* of `current` */
    bool is_within_size; /* only blocks that fit in what the owner has reported are taken */
    enum reach reach;    /* where in a block a pointer counts */
};

static struct claim *claims_of(const struct search *search)
{
    return (struct claim *)search->claims.bytes;
}

static size_t claim_count(const struct search *search)
{
    return search->claims.length / sizeof(struct claim);
}

static struct mw_range range_of(struct mw_extent extent)
{
    return (struct mw_range){extent.start, extent.start + extent.size};
}

static void add_claim(struct search *search, struct claim claim)
{
    mw_buffer_add(&search->claims, &claim, sizeof(claim));
    if (claim.owner)
        search->owned_claims_end = claim_count(search);
}

/* Ruby's own objects are many, and their size bounds their search, so they leave no marks here. */
static bool mark(struct search *search, struct mw_extent extent)
{
    if (extent.block) {
        bool is_new = extent.block->mark == MW_UNMARKED;

        extent.block->mark = MW_REACHED;
        return is_new;
    }
    if (mw_map_find(search->unknown_claimed, extent.start))
        return false;
    if (search->current.owner || !search->is_within_size)
        search->failed |=
            !mw_map_put(&search->unknown_claimed, (struct mw_map_entry){extent.start});
    return !search->failed;
}

/* Such as the VM, through which one stale pointer would lead an object to all of Ruby's tables. */
static bool is_rubys_own(const struct search *search, struct mw_extent extent)
{
    if (!extent.block)
        return mw_map_find(search->rubys_unknown, extent.start);
    return extent.block->site >= MW_FIRST_SITE &&
           mw_vm_owns_code((const void *)mw_site(mw_place_of(extent.block->site))->key.address);
}

static bool take(struct search *search, struct mw_extent extent)
{
    struct owner *owner = search->owner;

    if (search->is_within_size && (!owner->reported || extent.size > owner->reported + SLACK_BYTES))
        return false;
    if ((search->current.owner && is_rubys_own(search, extent)) || !mark(search, extent))
        return false;
    if (search->is_within_size)
        owner->reported -= MW_MIN(owner->reported, extent.size);
    else if (extent.block && (extent.block->site != MW_SITE_NONE || !mw_sample_interval))
        owner->beyond += mw_weigh(extent.size).bytes;
    if (extent.block)
        search->visitors.block(extent.block, owner->object, search->visitors.argument);
    return true;
}

static bool is_in_reach(enum reach reach, size_t offset, size_t size)
{
    if (reach == TO_ENDS)
        return offset <= LONGEST_OFFSET || offset + LONGEST_TRAILER >= size;
    return reach == ANYWHERE || offset <= LONGEST_HEADER;
}

/*
 * A table's spare and deleted entries have stale words. One could give a class the record of an
 * extension's object, and so hide all that lies behind it.
 */
static void claim_block(struct search *search, struct mw_extent extent)
{
    struct claim claim = {range_of(extent), search->current.owner};

    claim.has_entries = mw_st_filled_entries(search->current.range, &claim.range);
    add_claim(search, claim);
}

static void follow_words(struct mw_range range, void *argument)
{
    struct search *search = argument;
    VALUE object = search->owner->object;
    /* An IO's struct is packed around the pointer to its read buffer. */
    size_t step = object && RB_BUILTIN_TYPE(object) == RUBY_T_FILE ? 4 : sizeof(uintptr_t);

    for (uintptr_t at = mw_round_up(range.start, step); at + sizeof(at) <= range.end; at += step) {
        uintptr_t word;

        memcpy(&word, (const void *)at, sizeof(word));
        /* Most words are small numbers or text. */
        if (word < MW_SPAN_SIZE || word >> MW_ADDRESS_BITS)
            continue;
        if (search->current.has_entries && !mw_st_word_is_live(search->current.range.start, at))
            continue;

        struct mw_extent extent = mw_extent_at(&search->extents, word);

        if (!extent.start)
            continue;
        if (!is_in_reach(search->reach, word - extent.start, extent.size))
            search->current.is_spent &= extent.block && extent.block->mark != MW_UNMARKED;
        else if (take(search, extent))
            claim_block(search, extent);
    }
}

static void follow_current(void *argument)
{
    struct search *search = argument;
    struct mw_range range = search->current.range;

    if (range.end - range.start >= LARGE_BLOCK)
        mw_each_written_range(search->page_map, range, follow_words, search);
    else
        follow_words(range, search);
}

/* An extension's objects may keep more than they report. Ruby's own do not. */
static bool is_extensions(VALUE object)
{
    return RB_BUILTIN_TYPE(object) == RUBY_T_DATA &&
           (!RTYPEDDATA_P(object) || !mw_vm_owns_code(RTYPEDDATA_TYPE(object)));
}

static void take_contents(struct search *search)
{
    uint32_t number = mw_blocks_find(&search->extents.blocks, search->current.range.start);
    struct mw_scanned_block *block = &search->extents.blocks.all[number];

    if (number)
        take(search, (struct mw_extent){block->start, block->size, block});
}

static void claim_slot(struct search *search, VALUE object, size_t slot_size, size_t owner)
{
    add_claim(search, (struct claim){{object + sizeof(struct RBasic), object + slot_size}, owner});
}

/*
 * From Ruby 3.3, a Thread keeps a VM stack from malloc until it is collected, and leaves it out of
 * its size. Its record points to no other block that is so large.
 */
static void take_stack(void *argument)
{
    enum { SMALLEST_STACK = 64 * 1024 };
    struct search *search = argument;
    VALUE thread = search->owner->object;
    const uintptr_t *words = RTYPEDDATA_DATA(thread);
    size_t count = mw_extent_at(&search->extents, (uintptr_t)words).size / sizeof(*words);

    for (size_t i = 0; i < count; i++) {
        struct mw_extent extent = mw_extent_at(&search->extents, words[i]);

        if (extent.block && extent.start == words[i] && extent.size >= SMALLEST_STACK &&
            mark(search, extent))
            search->visitors.stack(extent.block, thread, search->visitors.argument);
    }
}

/* One of Ruby's own objects takes its nearest blocks at once, until they make up its size. */
static void take_for_ruby(struct search *search, struct owner owner, size_t slot_size)
{
    size_t first = claim_count(search);

    search->owner = &owner;
    if (mw_heap_slot_has_contents((const void *)owner.object, &search->current.range))
        take_contents(search);
    else
        claim_slot(search, owner.object, slot_size, 0);
    for (size_t next = first; next < claim_count(search) && owner.reported; next++) {
        search->current = claims_of(search)[next];
        mw_despite_faults(follow_current, search);
    }
    if (mw_has_data_type(owner.object, "VM/thread"))
        mw_despite_faults(take_stack, search);
    search->owner = NULL;
    search->claims.length = first * sizeof(struct claim);
    search->visitors.object(owner.object, 0, search->visitors.argument);
}

static void add_object(struct search *search, VALUE object, size_t slot_size)
{
    size_t size = rb_obj_memsize_of(object);
    struct owner owner = {object, size - MW_MIN(size, slot_size)};

    if (!is_extensions(object)) {
        take_for_ruby(search, owner, slot_size);
        return;
    }
    claim_slot(search, object, slot_size, search->owners.length / sizeof(owner));
    mw_buffer_add(&search->owners, &owner, sizeof(owner));
}

static int add_page(void *start, void *end, size_t slot_size, void *search)
{
    for (VALUE object = (VALUE)start; object < (VALUE)end; object += slot_size) {
        if (!mw_heap_slot_is_free((const void *)object) &&
            RB_BUILTIN_TYPE(object) != RUBY_T_ZOMBIE && RB_BUILTIN_TYPE(object) != RUBY_T_MOVED)
            add_object(search, object, slot_size);
    }
    return 0;
}

static void claim_static_data(struct mw_range range, void *search)
{
    add_claim(search, (struct claim){range});
}

/* After a late start the ledger lacks the VM's blocks, so they are taken to be those near Ruby. */
static bool note_rubys_unknown(struct mw_extent extent, void *argument)
{
    struct search *search = argument;

    if (!extent.block)
        search->failed |= !mw_map_put(&search->rubys_unknown, (struct mw_map_entry){extent.start});
    return !extent.block;
}

static bool is_rubys_st_table(const struct search *search, struct mw_extent extent)
{
    return (!extent.block || is_rubys_own(search, extent)) && mw_as_st_table(range_of(extent));
}

/* Such as those of frozen Strings and object ids. A Hash has taken its own by now. */
static bool take_rubys_table(struct mw_extent extent, void *argument)
{
    const struct search *search = argument;
    const uintptr_t *words = (const uintptr_t *)extent.start;

    if (!is_rubys_st_table(search, extent))
        return extent.size <= LARGEST_RECORD;
    for (size_t i = 0; i < sizeof(st_table) / sizeof(*words); i++) {
        struct mw_scanned_block *part = mw_extent_at(&search->extents, words[i]).block;

        if (part && part->start == words[i] && part->mark == MW_UNMARKED) {
            part->mark = MW_REACHED;
            search->visitors.table(part, search->visitors.argument);
        }
    }
    return false;
}

static void walk_near_ruby(struct search *search, unsigned steps, mw_extent_visitor *visit)
{
    if (!mw_each_block_near_ruby(&search->extents, steps, visit, search))
        search->failed = true;
}

/*
 * Breadth-first from all owners at once, so that each block goes to the nearest. An object's own
 * pointer is never stale, so it may point anywhere in its block. The pass to the ends is the
 * last, and ends with the objects' claims, as all that is left then goes to C code.
 */
static void take_nearest(struct search *search, enum reach reach)
{
    for (size_t next = 0; next < claim_count(search); next++) {
        if (reach == TO_ENDS && next >= search->owned_claims_end)
            break;
        search->current = claims_of(search)[next];
        search->owner = (struct owner *)search->owners.bytes + search->current.owner;
        search->reach = reach;
        if (search->current.range.start == search->owner->object + sizeof(struct RBasic))
            search->reach = ANYWHERE;
        if (search->current.is_spent || (search->is_within_size && !search->owner->reported))
            continue;
        search->current.is_spent = !search->is_within_size;
        mw_despite_faults(follow_current, search);
        claims_of(search)[next].is_spent = search->current.is_spent;
    }
}

static void visit_results(const struct search *search)
{
    const struct mw_owner_visitors *visit = &search->visitors;
    const struct owner *owners = (const struct owner *)search->owners.bytes;

    for (size_t i = 1; i < search->owners.length / sizeof(*owners); i++)
        visit->object(owners[i].object,
                      owners[i].beyond - MW_MIN(owners[i].beyond, owners[i].reported),
                      visit->argument);
    for (uint32_t number = 1; number <= search->extents.blocks.count; number++) {
        if (search->extents.blocks.all[number].mark == MW_UNMARKED)
            visit->block(&search->extents.blocks.all[number], 0, visit->argument);
    }
}

bool mw_find_owners(struct mw_owner_visitors visitors, int page_map)
{
    struct search search = {visitors, .page_map = page_map};

    mw_buffer_add(&search.owners, &(struct owner){0}, sizeof(struct owner));
    if (search.owners.failed || !mw_extents_init(&search.extents))
        return false;
    mw_catch_faults();
    if (mw_tracking.began_late)
        walk_near_ruby(&search, STEPS_TO_PARTS, note_rubys_unknown);
    mw_each_static_range(false, claim_static_data, &search);
    search.is_within_size = true;
    rb_objspace_each_objects(add_page, &search);
    search.failed |= search.owners.failed;
    if (!search.failed) {
        take_nearest(&search, TO_HEADER);
        walk_near_ruby(&search, STEPS_TO_TABLES, take_rubys_table);
        search.is_within_size = false;
        take_nearest(&search, TO_HEADER);
        /* Ruby's comes last: its tables have many stale words, which would win blocks. */
        mw_each_static_range(true, claim_static_data, &search);
        take_nearest(&search, TO_ENDS);
    }
    mw_stop_catching_faults();
    visit_results(&search);
    return !search.failed && !search.claims.failed;
}
