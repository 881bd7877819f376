#include "vm/loading.h"

#include "ledger/sites.h"
#include "ledger/stacks.h"
#include "vm/ruby_api.h"
#include "vm/vm.h"

enum { FEATURE_LINE = -1, PATH_LINE = 0 };
/* Without a bound, a deep recursion that allocates would take quadratic time. */
enum { MOST_FRAMES = 2000 };

_Atomic int32_t mw_loading_patience;

static ID require_relative;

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

static uint32_t below(uint32_t load, VALUE name, int line)
{
    if (!RB_TYPE_P(name, RUBY_T_STRING))
        return load;

    uint32_t site = mw_site_for_line(RSTRING_PTR(name), (size_t)RSTRING_LEN(name), line);
    uint32_t frame = site >= MW_FIRST_SITE ? mw_frame_intern(site, 0) : 0;
    uint32_t node = frame ? mw_node_intern(load, frame) : 0;

    return node ? node : load;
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
        } else if (is_required && mw_frame_runs_ruby(frame) &&
                   frame->iseq->body->type == MW_ISEQ_TOP) {
            load = below(load, mw_frame_path(frame), PATH_LINE);
        }
    }
    return load;
}
