#include "vm/features.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/elf.h"
#include "base/guard.h"
#include "base/mappings.h"
#include "base/settings.h"
#include "vm/ruby_api.h"
#include "vm/vm.h"

#define NEWER_RUBY "this Ruby is newer than the ones that mwrap knows"

_Atomic(const char *) mw_reasons_off[MW_FEATURES];
static size_t page_size;
static struct mw_range gc_code;

/* Ruby names its GC from 3.4 on. The text lies in the GC's own library, if it has one. */
static const char *gc_name(void)
{
    return rb_gc_active_gc_name ? rb_gc_active_gc_name() : NULL;
}

/* If this passes, objects are laid out as layout.h says, and GC.stat has the usual keys. */
static const char *check_gc(void)
{
    static char reason[100];

    if (!MW_RUBY_IS_KNOWN)
        return NEWER_RUBY;
    if (gc_name() && strcmp(gc_name(), "default") != 0) {
        snprintf(reason, sizeof(reason), "Ruby's GC is %.32s, and mwrap knows only the default one",
                 gc_name());
        return reason;
    }

    bool tells_marks = rb_objspace_marked_object_p || rb_obj_gc_flags || rb_gc_object_metadata;
    bool tells_sizes = rb_obj_memsize_of && (rb_gc_obj_slot_size || MW_RUBY_VERSION < 304);

    return tells_marks && tells_sizes && rb_objspace_each_objects && rb_imemo_name
               ? NULL
               : "this Ruby does not export the functions of its GC";
}

static size_t ask_page_size(void)
{
    ID name = rb_intern("INTERNAL_CONSTANTS");
    VALUE all = rb_const_defined_at(rb_mGC, name) ? rb_const_get(rb_mGC, name) : Qnil;
    VALUE size =
        RB_TYPE_P(all, T_HASH) ? rb_hash_lookup(all, rb_id2sym(rb_intern("HEAP_PAGE_SIZE"))) : Qnil;

    return FIXNUM_P(size) ? (size_t)FIX2LONG(size) : 0;
}

/* After a late start no page has been seen, so only what is known to change them is ruled out. */
static bool maps_pages_as_expected(void)
{
    if (mw_settings.preloaded && mw_is_tracking() && mw_mappings_are_complete())
        return mw_mapping_at(rb_cObject).owner == MW_OWNER_HEAP_PAGES;
    return (size_t)getpagesize() <= page_size &&
           !(rb_gc_modular_gc_loaded_p && rb_gc_modular_gc_loaded_p());
}

static const char *check_pages(void)
{
    static char reason[120];

    page_size = ask_page_size();
    if (page_size == MW_HEAP_PAGE_SIZE)
        return maps_pages_as_expected() ? NULL : "this Ruby gets its heap pages in an unknown way";
    snprintf(reason, sizeof(reason),
             "this Ruby's heap pages have %zu bytes, and mwrap was built for pages of %d",
             page_size, MW_HEAP_PAGE_SIZE);
    return reason;
}

static struct mw_range find_gc_code(void)
{
    struct dl_phdr_info object = mw_elf_find(gc_name());

    return object.dlpi_name ? mw_elf_extent(&object) : mw_vm_interpreter()->extent;
}

void mw_features_check_gc(void)
{
    static atomic_flag checked = ATOMIC_FLAG_INIT;

    if (atomic_flag_test_and_set(&checked))
        return;

    const char *gc = check_gc();
    const char *pages = gc ? gc : check_pages();

    if (pages)
        gc_code = find_gc_code();
    mw_reasons_off[MW_FEATURE_HEAP] = gc;
    mw_reasons_off[MW_FEATURE_PAGES] = mw_reasons_off[MW_FEATURE_OBJECTS] =
        mw_reasons_off[MW_FEATURE_SCAN] = pages;
}

void mw_features_check_frames(void)
{
    mw_reasons_off[MW_FEATURE_FRAMES] = mw_settings.options.portable ? "MWRAP has locate:portable"
                                        : MW_RUBY_IS_KNOWN ? mw_layout_verify(&mw_vm.slots)
                                                           : NEWER_RUBY;
}

size_t mw_heap_page_size(void)
{
    return page_size;
}

bool mw_may_map_unknown_heap(const void *caller)
{
    return mw_why_off(MW_FEATURE_PAGES) && mw_range_has(gc_code, (uintptr_t)caller);
}
