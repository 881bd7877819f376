#include "objects/survival.h"

#include "base/guard.h"
#include "ledger/objects.h"
#include "ledger/pages.h"
#include "vm/ruby_api.h"
#include "vm/slots.h"
#include "vm/vm.h"

/* As of the last GC whose marks were read. */
static size_t gc_count;
static size_t pages_freed;

static void filter(bool (*keep)(struct mw_object *object))
{
    int saved_errno = errno;
    uint8_t state = mw_suspend_hooks();

    mw_objects_filter(keep);
    mw_resume_hooks(state);
    errno = saved_errno;
}

static bool never(struct mw_object *object)
{
    (void)object;
    return false;
}

static bool give_up(struct mw_object *object)
{
    mw_objects_lost += !object->load;
    return never(object);
}

static bool is_marked(struct mw_object *object)
{
    object->has_survived = true;
    return mw_slot_is_marked(object->address);
}

/*
 * Ruby runs no hook for a GC that starts inside another profiler's hook. An object may then have
 * been freed unseen, and even its page.
 */
static bool is_marked_after_unseen_gc(struct mw_object *object)
{
    uintptr_t page = object->address - object->address % MW_HEAP_PAGE_SIZE;

    if (pages_freed != mw_heap_count(MW_PAGES_FREED) && !mw_page_is_live(page))
        return give_up(object);
    return mw_slot_may_start_at(object->address) &&
           RB_BUILTIN_TYPE(object->address) == object->type && is_marked(object);
}

static void note_counts(void)
{
    gc_count = rb_gc_count();
    pages_freed = mw_heap_count(MW_PAGES_FREED);
}

void mw_survival_drop_unmarked(void)
{
    filter(rb_gc_count() - gc_count <= 1 ? is_marked : is_marked_after_unseen_gc);
    mw_slots_end_reading_marks();
    note_counts();
}

static bool follow_move(struct mw_object *object)
{
    object->address = rb_gc_location(object->address);
    object->size = (uint16_t)mw_slot_size(object->address);
    return true;
}

static void on_compaction(void *unused)
{
    (void)unused;
    if (mw_vm_is_running())
        filter(rb_gc_count() == gc_count ? follow_move : give_up);
}

void mw_survival_start(void)
{
    static const rb_data_type_t type = {
        .wrap_struct_name = "mwrap/samples",
        .function = {.dcompact = on_compaction},
        .flags = RUBY_TYPED_WB_PROTECTED,
    };
    static bool has_follower;

    if (!has_follower)
        mw_vm_keep_object(rb_data_typed_object_wrap(0, &has_follower, &type));
    has_follower = true;
    mw_objects_lost = 0;
    note_counts();
}

void mw_survival_stop(void)
{
    filter(never);
}
