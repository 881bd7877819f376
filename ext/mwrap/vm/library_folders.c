#include "vm/library_folders.h"

#include <string.h>

#include "base/guard.h"
#include "base/memory.h"
#include "vm/ruby_api.h"

_Atomic(const char *) mw_library_folders[MW_MAX_LIBRARY_FOLDERS];
static size_t count;

static void add(VALUE folder)
{
    if (!RB_TYPE_P(folder, T_STRING) || RSTRING_LEN(folder) == 0 || count == MW_MAX_LIBRARY_FOLDERS)
        return;

    size_t length = (size_t)RSTRING_LEN(folder);
    uint8_t state = mw_suspend_hooks();
    char *copy = mw_memory_keep(length + 1);

    mw_resume_hooks(state);
    if (copy)
        MW_PUBLISH(mw_library_folders[count++],
                   (const char *)memcpy(copy, RSTRING_PTR(folder), length));
}

static void read_config(void)
{
    static const char *const keys[] = {"rubylibdir", "rubyarchdir", "vendordir", "sitedir"};
    VALUE config = rb_const_get(rb_path2class("RbConfig"), rb_intern("CONFIG"));

    for (size_t i = 0; i < MW_COUNT(keys) && RB_TYPE_P(config, T_HASH); i++)
        add(rb_hash_lookup(config, rb_filesystem_str_new_cstr(keys[i])));
}

/* Ruby marks the entries that it began $LOAD_PATH with. Later, Bootsnap replaces them. */
static void read_load_path(void)
{
    VALUE load_path = rb_gv_get("$LOAD_PATH");

    for (long i = 0; i < RARRAY_LEN(load_path); i++) {
        VALUE entry = rb_ary_entry(load_path, i);

        if (!NIL_P(rb_attr_get(entry, rb_intern("@gem_prelude_index"))))
            add(entry);
    }
}

static void on_compiled(rb_event_flag_t event, VALUE data, VALUE self, ID method, VALUE owner)
{
    (void)event, (void)data, (void)self, (void)method, (void)owner;
    rb_remove_event_hook(on_compiled);
    read_load_path();
}

/* Under the preload, mwrap may boot before Ruby fills $LOAD_PATH. It is full by the first file. */
void mw_library_folders_init(void)
{
    if (rb_const_defined_at(rb_cObject, rb_intern("RbConfig")))
        read_config();
    else
        read_load_path();
    if (count == 0)
        rb_add_event_hook(on_compiled, RUBY_EVENT_SCRIPT_COMPILED, Qnil);
}
