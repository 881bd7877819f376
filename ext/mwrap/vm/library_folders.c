#include "vm/library_folders.h"

#include <string.h>

#include "base/guard.h"
#include "base/memory.h"
#include "vm/ruby_api.h"

enum { MOST_FOLDERS = 16 };

static _Atomic(const char *) folders[MOST_FOLDERS];

/* Ruby marks the entries that it began $LOAD_PATH with, for RubyGems. RbConfig may not be loaded.
 */
static void read_folders(void)
{
    VALUE load_path = rb_gv_get("$LOAD_PATH");
    ID mark = rb_intern("@gem_prelude_index");
    size_t count = 0;

    for (long i = 0; i < RARRAY_LEN(load_path) && count < MOST_FOLDERS; i++) {
        VALUE entry = rb_ary_entry(load_path, i);

        if (!RB_TYPE_P(entry, T_STRING) || NIL_P(rb_attr_get(entry, mark)))
            continue;

        size_t length = (size_t)RSTRING_LEN(entry);
        uint8_t state = mw_suspend_hooks();
        char *copy = length ? mw_memory_keep(length + 1) : NULL;

        mw_resume_hooks(state);
        if (copy)
            MW_PUBLISH(folders[count++], (const char *)memcpy(copy, RSTRING_PTR(entry), length));
    }
}

static void on_compiled(rb_event_flag_t event, VALUE data, VALUE self, ID method, VALUE owner)
{
    (void)event, (void)data, (void)self, (void)method, (void)owner;
    rb_remove_event_hook(on_compiled);
    read_folders();
}

/* Under the preload, mwrap may boot before Ruby fills $LOAD_PATH. It is full by the first file. */
void mw_library_folders_init(void)
{
    read_folders();
    if (!mw_library_folder(0))
        rb_add_event_hook(on_compiled, RUBY_EVENT_SCRIPT_COMPILED, Qnil);
}

const char *mw_library_folder(size_t index)
{
    return index < MOST_FOLDERS ? MW_ACQUIRE(folders[index]) : NULL;
}
