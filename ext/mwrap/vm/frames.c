#include "vm/frames.h"

#include <string.h>

#include "base/text.h"
#include "ledger/stacks.h"
#include "vm/loading.h"
#include "vm/ruby_api.h"
#include "vm/vm.h"

enum { LABEL_SIZE = 256 };

uint32_t mw_line_of_frame(const struct mw_frame *frame)
{
    VALUE path = mw_frame_path(frame);
    size_t length = (size_t)RSTRING_LEN(path);
    uint32_t type = frame->iseq->body->type;

    if (type == MW_ISEQ_TOP || type == MW_ISEQ_CLASS || type == MW_ISEQ_MAIN)
        MW_STORE(mw_loading_patience, MW_LOADING_PATIENCE);
    if (mw_path_is_internal(RSTRING_PTR(path), length))
        return MW_SKIP_FRAME;
    return mw_site_for_line(RSTRING_PTR(path), length, mw_frame_line(frame));
}

uint32_t mw_line_resolve(const struct mw_context *context)
{
    /* The outermost frame is a placeholder, under which Ruby loads its prelude and the script. */
    const struct mw_frame *outermost = mw_frames_end(context) - 1;

    for (const struct mw_frame *frame = context->frame; frame < outermost; frame++) {
        if (!mw_frame_runs_ruby(frame))
            continue;

        uint32_t site = mw_pc_lookup(&mw_line_cache, frame->pc, frame->iseq);
        if (site == MW_SITE_NONE) {
            site = mw_line_of_frame(frame);
            mw_pc_store(&mw_line_cache, frame->pc, frame->iseq, site, mw_code_of(frame));
        }
        if (site != MW_SKIP_FRAME)
            return site;
    }
    return MW_SITE_NONE;
}

#ifdef HAVE_RB_CLASS_ATTACHED_OBJECT
#pragma weak rb_class_attached_object

void mw_frames_init(void)
{
}

static VALUE attached_object(VALUE singleton)
{
    return rb_class_attached_object(singleton);
}
#else
static ID attached;

void mw_frames_init(void)
{
    attached = rb_intern("__attached__");
}

static VALUE attached_object(VALUE singleton)
{
    return rb_attr_get(singleton, attached);
}
#endif

static bool is_module(VALUE value)
{
    return value && (RB_TYPE_P(value, T_CLASS) || RB_TYPE_P(value, T_MODULE));
}

static void add_string(struct mw_text *label, VALUE string)
{
    mw_text_add(label, RSTRING_PTR(string), (size_t)RSTRING_LEN(string));
}

/* "Order#" or "Order.". Not rb_profile_frame_classpath, which may allocate. */
static void add_owner(struct mw_text *label, const struct mw_method_entry *method)
{
    VALUE owner = method && !mw_vm_has_other_ractors() ? method->owner : 0;
    bool is_singleton = owner && RB_TYPE_P(owner, T_CLASS) && RB_FL_TEST_RAW(owner, FL_SINGLETON);

    if (is_singleton)
        owner = attached_object(owner);

    VALUE name = is_module(owner) ? rb_class_path_cached(owner) : Qnil;
    if (RB_TYPE_P(name, T_STRING) && RSTRING_PTR(name)[0] != '#') {
        add_string(label, name);
        mw_text_add(label, is_singleton ? "." : "#", 1);
    }
}

/*
 * "block in total" becomes "block in Order#total", and "<class:Order>" stays as it is. From Ruby
 * 3.4, the code of an eval has the label "<compiled>", and only the base label names its method.
 */
static void add_ruby_label(struct mw_text *label, const struct mw_frame *frame)
{
    VALUE whole = rb_iseq_label(frame->iseq);
    VALUE base = rb_iseq_base_label(frame->iseq);
    long prefix = RSTRING_LEN(whole) - RSTRING_LEN(base);
    bool is_operator = RSTRING_LEN(base) <= 3;

    if (prefix > 0 &&
        memcmp(RSTRING_PTR(whole) + prefix, RSTRING_PTR(base), (size_t)RSTRING_LEN(base)) == 0)
        mw_text_add(label, RSTRING_PTR(whole), (size_t)prefix);
    if (RSTRING_PTR(base)[0] != '<' || is_operator)
        add_owner(label, mw_frame_method(frame));
    add_string(label, base);
}

static uint32_t intern_frame(uint32_t site, const struct mw_text *label)
{
    return mw_frame_intern(site, mw_name_number(&mw_labels, label->bytes, label->length));
}

/* An internal method is shown as the C method that it was in older Rubies. */
static uint32_t resolve_ruby_frame(const struct mw_frame *frame)
{
    char buffer[LABEL_SIZE];
    struct mw_text label = {.bytes = buffer, .capacity = sizeof(buffer)};
    uint32_t site = mw_line_of_frame(frame);
    uint32_t number = MW_SKIP_FRAME;

    /* Fill the line cache too, for allocations in this frame when the stack cannot be walked. */
    if (!mw_pc_lookup(&mw_line_cache, frame->pc, frame->iseq))
        mw_pc_store(&mw_line_cache, frame->pc, frame->iseq, site, mw_code_of(frame));
    add_ruby_label(&label, frame);
    if (site != MW_SKIP_FRAME)
        number = intern_frame(site, &label);
    else if (label.length > 0 && buffer[0] != '<' && !memchr(buffer, ' ', label.length))
        number = intern_frame(MW_CORE_METHOD, &label);
    if (number)
        mw_pc_store(&mw_frame_cache, frame->pc, mw_frame_owner(frame), number, mw_code_of(frame));
    return number;
}

/*
 * The method's definition is the cache key in place of a pc. It is malloc'ed too, so its free can
 * be watched in the same way.
 */
static uint32_t resolve_c_method(const struct mw_method_entry *method)
{
    const struct mw_method_definition *definition = method->definition;
    uint32_t number = mw_pc_lookup(&mw_frame_cache, definition, (const void *)method->owner);
    if (number)
        return number;

    /* With Ractors, asking for a name takes the VM lock, and a GC may run there. */
    VALUE name = mw_vm_has_other_ractors() ? Qnil : rb_profile_frame_method_name((VALUE)method);
    if (!RB_TYPE_P(name, T_STRING))
        return MW_SKIP_FRAME;

    char buffer[LABEL_SIZE];
    struct mw_text label = {.bytes = buffer, .capacity = sizeof(buffer)};
    bool is_core = mw_vm_owns_code(definition->function);

    add_owner(&label, method);
    add_string(&label, name);
    number = intern_frame(is_core ? MW_CORE_METHOD : MW_EXTENSION_METHOD, &label);
    if (number)
        mw_pc_store(&mw_frame_cache, definition, (const void *)method->owner, number,
                    (struct mw_code_block){definition, sizeof(*definition)});
    return number;
}

uint32_t mw_frame_resolve(const struct mw_frame *frame)
{
    if (mw_frame_runs_ruby(frame))
        return resolve_ruby_frame(frame);

    const struct mw_method_entry *method = mw_frame_runs_c(frame) ? mw_frame_method(frame) : NULL;
    return method && method->definition ? resolve_c_method(method) : MW_SKIP_FRAME;
}
