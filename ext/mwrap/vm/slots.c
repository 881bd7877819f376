#include "vm/slots.h"

#include <string.h>

#include "base/text.h"
#include "ledger/names.h"
#include "vm/layout.h"
#include "vm/ruby_api.h"
#include "vm/vm.h"

static const char *const count_names[] = {
    "total_allocated_objects", "total_freed_objects", "heap_available_slots", "heap_marked_slots",
    "heap_allocated_pages",    "total_freed_pages",   "major_gc_count",       "heap_empty_pages"};
static VALUE count_keys[MW_COUNT(count_names)];
static ID marked;
static VALUE live_string;

/* Ruby interns the names of its answers at the first question, so each is asked once here. */
void mw_slots_init(void)
{
    for (size_t i = 0; i < MW_COUNT(count_keys); i++)
        count_keys[i] = rb_id2sym(rb_intern(count_names[i]));
    marked = rb_intern("marked");
    if (rb_gc_object_metadata && !live_string) {
        mw_vm_keep_object(live_string = (rb_str_new)("", 0));
        rb_ivar_set(live_string, marked, Qtrue);
    }
    mw_heap_count(MW_PAGES);
    mw_heap_room();
    mw_slot_is_marked(rb_cObject);
}

bool mw_slot_is_marked(uintptr_t object)
{
    if (rb_objspace_marked_object_p)
        return rb_objspace_marked_object_p(object);
    if (rb_gc_object_metadata) {
        const struct mw_gc_metadata *entry = rb_gc_object_metadata(object);

        while (entry->name && entry->name != marked)
            entry++;
        return entry->name != 0;
    }

    ID flags[8];
    size_t count = rb_obj_gc_flags(object, flags, MW_COUNT(flags));

    while (count > 0 && flags[count - 1] != marked)
        count--;
    return count > 0;
}

/*
 * Ruby 4.0's metadata has the object's id, and looking that up leaves the object in a cache that
 * the next GC marks. It may be dead by then, so a live one takes its place.
 */
void mw_slots_end_reading_marks(void)
{
    if (live_string)
        rb_attr_get(live_string, marked);
}

bool mw_slot_may_start_at(uintptr_t address)
{
    return !rb_gc_pointer_to_heap_p || rb_gc_pointer_to_heap_p(address);
}

size_t mw_slot_size(uintptr_t object)
{
    return rb_gc_obj_slot_size ? rb_gc_obj_slot_size(object) : MW_FIXED_SLOT_SIZE;
}

/* For an object that has no class, or whose class word is not one yet. */
static const char *name_of_type(enum ruby_value_type type)
{
    static const char *const names[RUBY_T_MASK + 1] = {
        [RUBY_T_STRING] = "String",   [RUBY_T_ARRAY] = "Array",   [RUBY_T_HASH] = "Hash",
        [RUBY_T_CLASS] = "Class",     [RUBY_T_MODULE] = "Module", [RUBY_T_SYMBOL] = "Symbol",
        [RUBY_T_ICLASS] = "(iclass)", [RUBY_T_DATA] = "(data)"};

    return names[type] ? names[type] : "(hidden object)";
}

/* An anonymous class is named for its nearest ancestor that has a name. */
static void add_class_name(struct mw_text *label, VALUE own)
{
    for (VALUE klass = own; klass; klass = rb_class_real(rb_class_get_superclass(klass))) {
        VALUE name = rb_class_path_cached(klass);

        if (RB_TYPE_P(name, RUBY_T_STRING) && RSTRING_PTR(name)[0] != '#') {
            mw_text_format(label, "%s", klass == own ? "" : "(a subclass of ");
            mw_text_add(label, RSTRING_PTR(name), (size_t)RSTRING_LEN(name));
            mw_text_add(label, ")", klass != own);
            return;
        }
    }
}

uint32_t mw_slot_class(uintptr_t object)
{
    enum ruby_value_type type = RB_BUILTIN_TYPE(object);
    bool is_module = type == RUBY_T_CLASS || type == RUBY_T_MODULE || type == RUBY_T_ICLASS;
    char bytes[256];
    struct mw_text label = {bytes, sizeof(bytes)};

    if (type == RUBY_T_IMEMO)
        mw_text_format(&label, "(%s)", rb_imemo_name(mw_imemo_kind(object)));
    else if (type != RUBY_T_NODE && !is_module)
        add_class_name(&label, rb_class_real(RBASIC(object)->klass));
    if (label.length == 0)
        mw_text_format(&label, "%s", name_of_type(type));
    return mw_name_number(&mw_labels, bytes, label.length);
}

size_t mw_heap_count(enum mw_heap_count which)
{
    return rb_gc_stat(count_keys[which]);
}

size_t mw_heap_room(void)
{
    size_t used = mw_heap_count(MW_OBJECTS_MADE) - mw_heap_count(MW_OBJECTS_FREED);
    size_t slots = mw_heap_count(MW_SLOTS);

    if (MW_RUBY_VERSION >= 304)
        slots += mw_heap_count(MW_EMPTY_PAGES) * (MW_HEAP_PAGE_SIZE / MW_FIXED_SLOT_SIZE);
    return slots - MW_MIN(used, slots);
}
