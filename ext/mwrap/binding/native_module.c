/* Mwrap::Native: what the Ruby half of the gem needs from this half. It is not public. */

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/elf.h"
#include "base/guard.h"
#include "base/memory.h"
#include "base/next.h"
#include "base/quantity.h"
#include "base/settings.h"
#include "binding/binding.h"
#include "ledger/sampling.h"
#include "lifecycle/exit.h"
#include "lifecycle/late_start.h"
#include "lifecycle/load.h"
#include "snapshot/checksum.h"
#include "vm/features.h"
#include "vm/vm.h"

static VALUE text_or_nil(const char *text)
{
    return text ? rb_filesystem_str_new_cstr(text) : Qnil;
}

static VALUE allocator_path(void)
{
    const char *path =
        mw_is_tracking() ? mw_elf_find((const void *)mw_allocator_range().start).dlpi_name : NULL;

    return text_or_nil(path && !path[0] ? program_invocation_name : path);
}

static VALUE features_that_are_off(void)
{
    VALUE hash = rb_hash_new();

    for (enum mw_feature feature = 0; feature < MW_FEATURES; feature++) {
        if (mw_why_off(feature))
            mw_hash_set(hash, mw_feature_names[feature], text_or_nil(mw_why_off(feature)));
    }
    return hash;
}

static VALUE status(VALUE self)
{
    VALUE hash = rb_hash_new();

    (void)self;
    mw_hash_set(hash, "problem", text_or_nil(mw_problem()));
    mw_hash_set(hash, "allocator", allocator_path());
    mw_hash_set(hash, "off", features_that_are_off());
    return hash;
}

static VALUE stats(VALUE self)
{
    (void)self;
    if (!mw_is_recording())
        return Qnil;

    uint8_t state = mw_suspend_hooks();
    struct mw_live_sum live = mw_tally_live();
    struct mw_dropped dropped = mw_tally_dropped();
    mw_resume_hooks(state);

    VALUE hash = rb_hash_new();
    mw_hash_set(hash, "live_bytes", ULONG2NUM(live.bytes));
    mw_hash_set(hash, "live_blocks", ULONG2NUM(live.blocks));
    mw_hash_set(hash, "locations", ULONG2NUM(live.places));
    mw_hash_set(hash, "dropped_blocks", ULONG2NUM(dropped.blocks));
    mw_hash_set(hash, "sample_bytes", ULONG2NUM(mw_sample_interval));
    mw_hash_set(hash, "bookkeeping_bytes", ULONG2NUM(mw_memory_in_use()));
    return hash;
}

/* The bytes of live blocks, and mwrap's own. Unlike `stats`, it visits no site. */
static VALUE footprint(VALUE self)
{
    uint8_t state = mw_suspend_hooks();
    uint64_t live = mw_is_recording() ? mw_tally_live_bytes() : 0;

    (void)self;
    mw_resume_hooks(state);
    return rb_ary_new_from_args(2, ULONG2NUM(live), ULONG2NUM(mw_memory_in_use()));
}

static void collect_error(const char *entry, size_t length, const char *problem, void *hash)
{
    rb_hash_aset(*(VALUE *)hash, rb_filesystem_str_new(entry, (long)length), text_or_nil(problem));
}

static VALUE parse_options(VALUE self, VALUE text)
{
    struct mw_options options;
    VALUE problems = rb_hash_new();
    VALUE hash = rb_hash_new();

    (void)self;
    mw_options_parse(&options, StringValueCStr(text), collect_error, &problems);
    RB_GC_GUARD(text);
    mw_hash_set(hash, "problems", problems);
    mw_hash_set(hash, "out", text_or_nil(options.out[0] ? options.out : NULL));
    mw_hash_set(hash, "trace", text_or_nil(options.trace[0] ? options.trace : NULL));
    mw_hash_set(hash, "dump_fd", options.dump_fd < 0 ? Qnil : LONG2NUM(options.dump_fd));
    return hash;
}

/* For the snapshot reader, which must not load the zlib gem into the host's bundle. */
static VALUE crc32_of(VALUE self, VALUE bytes)
{
    (void)self;
    StringValue(bytes);
    return ULONG2NUM(mw_crc32(0, RSTRING_PTR(bytes), (size_t)RSTRING_LEN(bytes)));
}

static VALUE parse_with(bool (*parse)(struct mw_slice, uint64_t *), VALUE text)
{
    uint64_t value;

    StringValue(text);
    bool valid = parse(mw_slice_trim(mw_slice_of(text)), &value);
    RB_GC_GUARD(text);
    return valid ? ULONG2NUM(value) : Qnil;
}

static VALUE parse_size(VALUE self, VALUE text)
{
    (void)self;
    return parse_with(mw_parse_size, text);
}

static VALUE parse_time(VALUE self, VALUE text)
{
    (void)self;
    return parse_with(mw_parse_time, text);
}

/* Unlike File.link, it follows a symbolic link, and so can name a file made with O_TMPFILE. */
static VALUE link_file(VALUE self, VALUE from, VALUE to)
{
    (void)self;
    if (linkat(AT_FDCWD, StringValueCStr(from), AT_FDCWD, StringValueCStr(to), AT_SYMLINK_FOLLOW))
        rb_sys_fail(NULL);
    return Qnil;
}

static VALUE microseconds(VALUE self)
{
    (void)self;
    return ULL2NUM(mw_microseconds());
}

static VALUE start(VALUE self, VALUE options)
{
    (void)self;
    return text_or_nil(mw_late_start(StringValueCStr(options)));
}

static VALUE stop(VALUE self)
{
    bool stops = mw_is_recording() && !mw_settings.preloaded;

    (void)self;
    mw_late_stop();
    return stops ? Qtrue : Qfalse;
}

static VALUE allow_summary(VALUE self)
{
    mw_exit_allow_summary(true);
    return self;
}

VALUE mw_define_native(VALUE mwrap)
{
    VALUE native = rb_define_module_under(mwrap, "Native");

    rb_define_const(native, "VERSION", rb_obj_freeze(text_or_nil(MW_VERSION)));
    /* A Ruby that was built with old headers has no File::TMPFILE. */
    rb_define_const(native, "TMPFILE", INT2FIX(O_TMPFILE));
    rb_define_singleton_method(native, "status", status, 0);
    rb_define_singleton_method(native, "stats", stats, 0);
    rb_define_singleton_method(native, "footprint", footprint, 0);
    rb_define_singleton_method(native, "parse_options", parse_options, 1);
    rb_define_singleton_method(native, "parse_size", parse_size, 1);
    rb_define_singleton_method(native, "crc32", crc32_of, 1);
    rb_define_singleton_method(native, "parse_time", parse_time, 1);
    rb_define_singleton_method(native, "link", link_file, 2);
    rb_define_singleton_method(native, "microseconds", microseconds, 0);
    rb_define_singleton_method(native, "start", start, 1);
    rb_define_singleton_method(native, "stop", stop, 0);
    rb_define_singleton_method(native, "allow_summary", allow_summary, 0);
    return native;
}
