#include "vm/loading.h"

#include <string.h>

#include "ledger/sites.h"
#include "ledger/stacks.h"
#include "vm/ruby_api.h"
#include "vm/vm.h"

enum { FEATURE_LINE = -1, PATH_LINE = 0 };
/* Without a bound, a deep recursion that allocates would take quadratic time. */
enum { MOST_FRAMES = 2000 };
/* Bootsnap reads a file's code five frames inside the `require`. */
enum { NEAR_FRAMES = 8 };

_Atomic int32_t mw_loading_patience;

static ID require_relative;

/* The last load below each one. To check it costs far less than to hash its path again. */
static _Atomic uint32_t last_below[256];

void mw_loading_init(void)
{
    require_relative = rb_intern("require_relative");
}

static bool is_require(const struct mw_frame *frame)
{
    const struct mw_method_entry *method = mw_frame_runs_c(frame) ? mw_frame_method(frame) : NULL;

    return method && method->definition &&
           (method->definition->function == (const void *)rb_f_require ||
            method->called_id == require_relative);
}

static bool is_top(const struct mw_frame *frame)
{
    return mw_frame_runs_ruby(frame) && frame->iseq->body->type == MW_ISEQ_TOP;
}

/*
 * The file has no frame yet while it is read and compiled, and an extension never has one. A caller
 * in C, such as autoload, pushes no argument. The words there are then the program's own data,
 * which its frame has not popped.
 */
static VALUE argument_of(const struct mw_context *context, const struct mw_frame *frame)
{
    const uintptr_t *receiver = frame->environment + MW_ENVIRONMENT_LAST_ARGUMENT - 1;

    return receiver >= context->stack && frame[1].sp == receiver && receiver[0] == frame->self
               ? receiver[1]
               : Qnil;
}

static bool is_below(uint32_t node, uint32_t load, VALUE name, int line)
{
    if (!node || mw_stack_node(node).caller != load)
        return false;

    const struct mw_site_key *key = &mw_site(mw_stack_frame(mw_stack_node(node).frame).site)->key;

    return key->position == line && key->file->length == RSTRING_LEN(name) &&
           memcmp(key->file->bytes, RSTRING_PTR(name), key->file->length) == 0;
}

static uint32_t below(uint32_t load, VALUE name, int line)
{
    if (!RB_TYPE_P(name, RUBY_T_STRING))
        return load;

    _Atomic uint32_t *slot = &last_below[load % MW_COUNT(last_below)];
    uint32_t last = MW_ACQUIRE(*slot);

    if (is_below(last, load, name, line))
        return last;

    uint32_t site = mw_site_for_line(RSTRING_PTR(name), (size_t)RSTRING_LEN(name), line);
    uint32_t frame = site >= MW_FIRST_SITE ? mw_frame_intern(site, 0) : 0;
    uint32_t node = frame ? mw_node_intern(load, frame) : 0;

    MW_PUBLISH(*slot, node);
    return node ? node : load;
}

bool mw_loading_is_starting(const struct mw_context *context)
{
    const struct mw_frame *outermost = mw_frames_end(context) - 2;

    for (const struct mw_frame *frame = context->frame;
         frame <= outermost && frame - context->frame < NEAR_FRAMES && !is_top(frame); frame++) {
        if (is_require(frame))
            return true;
    }
    return false;
}

uint32_t mw_loading_now(const struct mw_context *context)
{
    uint32_t load = 0;
    /* A program that a wrapper has started with `load` is running, and not loading. */
    bool is_required = false;

    if (mw_vm_has_other_ractors())
        return 0;
    /* The outermost frame is a placeholder. */
    const struct mw_frame *outermost = mw_frames_end(context) - 2;

    for (const struct mw_frame *frame = outermost;
         frame >= context->frame && outermost - frame < MOST_FRAMES; frame--) {
        if (is_require(frame)) {
            is_required = true;
            load = below(load, argument_of(context, frame), FEATURE_LINE);
        } else if (is_required && is_top(frame)) {
            load = below(load, mw_frame_path(frame), PATH_LINE);
        }
    }
    return load;
}
