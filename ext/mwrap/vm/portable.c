#include "vm/portable.h"

#include "ledger/stacks.h"
#include "vm/frames.h"
#include "vm/ruby_api.h"
#include "vm/vm.h"

#if MW_RUBY_VERSION >= 303
extern const bool rb_yjit_enabled_p __attribute__((weak));
extern const void *const rb_zjit_entry __attribute__((weak));

static bool cannot_tell;

static bool has_jit(const char *name)
{
    return rb_const_defined_at(rb_path2class("RubyVM"), rb_intern(name));
}

void mw_portable_init(void)
{
    cannot_tell = !MW_RUBY_IS_KNOWN || (has_jit("YJIT") && !&rb_yjit_enabled_p) ||
                  (has_jit("ZJIT") && !&rb_zjit_entry);
}

/* A JIT can be switched on at any time. */
bool mw_jit_may_be_on(void)
{
    return cannot_tell || (&rb_yjit_enabled_p && rb_yjit_enabled_p) ||
           (&rb_zjit_entry && rb_zjit_entry);
}
#else
static enum { JIT_UNKNOWN, JIT_ASKED, JIT_OFF, JIT_ON } jit;

/* Only RUBY_DESCRIPTION says whether a JIT is on, and Ruby sets it some time after mwrap boots. */
static void read_description(void *unused)
{
    ID name = rb_intern("RUBY_DESCRIPTION");
    VALUE text = rb_const_defined_at(rb_cObject, name) ? rb_const_get(rb_cObject, name) : Qnil;

    (void)unused;
    if (RB_TYPE_P(text, T_STRING))
        jit = memmem(RSTRING_PTR(text), (size_t)RSTRING_LEN(text), "JIT", 3) ? JIT_ON : JIT_OFF;
    else
        jit = JIT_UNKNOWN;
}

void mw_portable_init(void)
{
    read_description(NULL);
}

bool mw_jit_may_be_on(void)
{
    if (jit == JIT_UNKNOWN && rb_postponed_job_register_one(0, read_description, NULL))
        jit = JIT_ASKED;
    return jit != JIT_OFF;
}
#endif

/*
 * Safe under a JIT, but it may give line 0 for a compiled frame, and an eval's line a wrong file.
 */
static uint32_t profiled_line(void)
{
    enum { DEPTH = 16 };
    VALUE frames[DEPTH];
    int lines[DEPTH];
    int count = rb_profile_frames(0, DEPTH, frames, lines);

    for (int i = 0; i < count; i++) {
        VALUE path = rb_profile_frame_path(frames[i]);
        bool is_compiled_top = i == 0 && count > 1 && mw_jit_may_be_on();
        if (!RB_TYPE_P(path, T_STRING) || (lines[i] == 0 && !is_compiled_top))
            continue;

        size_t length = (size_t)RSTRING_LEN(path);
        if (!mw_path_is_internal(RSTRING_PTR(path), length))
            return mw_site_for_line(RSTRING_PTR(path), length, lines[i]);
    }
    return MW_SITE_NONE;
}

uint32_t mw_portable_line(void)
{
    /* rb_sourceline crashes on the pc that a JIT has not written yet. */
    if (mw_jit_may_be_on())
        return profiled_line();

    const char *path = rb_sourcefile();
    if (!path)
        return MW_SITE_NONE;

    size_t length = strlen(path);
    int line = rb_sourceline();
    /* Line 0 is a placeholder frame, as for a file that is being compiled. */
    if (line == 0 || mw_path_is_internal(path, length))
        return profiled_line();
    return mw_site_for_line(path, length, line);
}

static uint32_t label_number(VALUE label)
{
    if (!RB_TYPE_P(label, T_STRING))
        return 0;
    return mw_name_number(&mw_labels, RSTRING_PTR(label), (size_t)RSTRING_LEN(label));
}

static bool is_line(VALUE frame, int line)
{
    VALUE path = rb_profile_frame_path(frame);

    return RB_TYPE_P(path, T_STRING) && line != 0 &&
           !mw_path_is_internal(RSTRING_PTR(path), (size_t)RSTRING_LEN(path));
}

/* The public API does not say where a C method is defined, so each counts as an extension's. */
static uint32_t profiled_frame(VALUE frame, int line)
{
    VALUE path = rb_profile_frame_path(frame);

    if (is_line(frame, line))
        return mw_frame_intern(mw_site_for_line(RSTRING_PTR(path), (size_t)RSTRING_LEN(path), line),
                               label_number(rb_profile_frame_label(frame)));

    uint32_t label =
        mw_vm_has_other_ractors() ? 0 : label_number(rb_profile_frame_method_name(frame));
    return label ? mw_frame_intern(MW_EXTENSION_METHOD, label) : MW_SKIP_FRAME;
}

struct mw_position mw_portable_stack(unsigned lines)
{
    enum { DEPTH = 128 };
    VALUE frames[DEPTH];
    int numbers[DEPTH];
    int count = rb_profile_frames(0, DEPTH, frames, numbers);
    int kept = 0;
    struct mw_position position = {mw_portable_line(), 0};

    for (; kept < count && lines > 0; kept++)
        lines -= is_line(frames[kept], numbers[kept]);
    if (kept == DEPTH)
        position.node = mw_root_of_cut_stack();
    while (position.site != MW_SITE_NONE && kept-- > 0) {
        uint32_t frame = profiled_frame(frames[kept], numbers[kept]);

        if (frame == MW_SKIP_FRAME)
            continue;
        position.node = mw_node_intern(position.node, frame);
        if (!position.node)
            break;
    }
    return position.site != MW_SITE_NONE ? position : (struct mw_position){0};
}
