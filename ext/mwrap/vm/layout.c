#include "vm/layout.h"

#include <sys/mman.h>
#include <unistd.h>

#include "vm/ruby_api.h"
#include "vm/vm.h"

uintptr_t mw_frame_path(const struct mw_frame *frame)
{
    return rb_iseq_path(frame->iseq);
}

int mw_frame_line(const struct mw_frame *frame)
{
    size_t position = (size_t)(frame->pc - frame->iseq->body->code);

    /* Up to 3.2, a hook on new objects sees the pc a word on, here past the last `leave`. */
    if (MW_RUBY_VERSION <= 302 && position > 1 && position == frame->iseq->body->code_words)
        position--;
    /* The pc has already moved past the start of the running instruction. */
    return (int)rb_iseq_line_no(frame->iseq, position ? position - 1 : 0);
}

int mw_imemo_kind(uintptr_t value)
{
    if (RB_SPECIAL_CONST_P(value) || RB_BUILTIN_TYPE(value) != RUBY_T_IMEMO)
        return -1;
    return MW_IMEMO_KIND(value);
}

const struct mw_method_entry *mw_frame_method(const struct mw_frame *frame)
{
    for (const uintptr_t *environment = frame->environment;;) {
        uintptr_t method = environment[MW_ENVIRONMENT_METHOD];

        /*
         * Once `$~` is set, this word points to the special variables, whose second word has its
         * old value.
         */
        if (mw_imemo_kind(method) == MW_IMEMO_SPECIAL_VARIABLES)
            method = ((const uintptr_t *)method)[1];
        if (mw_imemo_kind(method) == MW_IMEMO_METHOD_ENTRY)
            return (const struct mw_method_entry *)method;
        if (environment[0] & MW_FRAME_FLAG_OUTERMOST)
            return NULL;
        environment = (const uintptr_t *)(environment[MW_ENVIRONMENT_OUTER] & ~(uintptr_t)3);
    }
}

/* The frame outside this one is a placeholder. */
static const struct mw_frame *first_frame(const struct mw_context *context)
{
    return mw_frames_end(context) - 2;
}

bool mw_context_is_starting(const struct mw_context *context)
{
    const struct mw_frame *first = first_frame(context);

    return context->frame > first ||
           (context->frame == first && first->environment[0] & MW_FRAME_FLAG_C);
}

bool mw_context_is_enumerators(const struct mw_context *context, uintptr_t each)
{
    const struct mw_frame *first = first_frame(context);
    const struct mw_frame *called = first - 1;

    if (context->frame > called || !(first->environment[0] & MW_FRAME_FLAG_C) ||
        !mw_frame_runs_c(called))
        return false;

    const struct mw_method_entry *method = mw_frame_method(called);
    return method && method->called_id == each;
}

/*
 * Checks a pointer before it is followed, so that a wrong guess about the layout is reported and
 * does not crash.
 */
static bool is_mapped(const void *start, size_t size)
{
    uintptr_t address = (uintptr_t)start;
    uintptr_t page = address & ~((uintptr_t)getpagesize() - 1);

    return page != 0 && address % sizeof(void *) == 0 &&
           msync((void *)page, address - page + size, MS_ASYNC) == 0;
}

static bool links_to(const void *from, unsigned last_word, const void *to)
{
    if (!is_mapped(from, (last_word + 1) * sizeof(void *)))
        return false;
    for (unsigned word = MW_FIRST_LINK_WORD; word <= last_word; word++) {
        if (((const void *const *)from)[word] == to)
            return true;
    }
    return false;
}

static bool find_slots(struct mw_thread_slots *slots)
{
    const void *thread = RTYPEDDATA_DATA(rb_thread_current());
    struct mw_interpreter interpreter = mw_interpreter_find();
    unsigned threads = 0;
    unsigned contexts = 0;

    for (size_t i = 0; i < interpreter.thread_local_words; i++) {
        const void *const *slot = &interpreter.thread_locals[i];
        ptrdiff_t offset = (const char *)slot - mw_thread_pointer();

        if (*slot == thread) {
            slots->thread = offset;
            threads++;
        } else if (links_to(thread, MW_LAST_THREAD_WORD, *slot) &&
                   links_to(*slot, MW_LAST_CONTEXT_WORD, thread)) {
            slots->context = offset;
            contexts++;
        }
    }
    return threads == 1 && contexts == 1;
}

static bool frame_is_sound(const struct mw_frame *frame)
{
    if (!is_mapped(frame->environment, sizeof(uintptr_t)) || !FIXNUM_P(frame->environment[0]))
        return false;
    if (!frame->pc || (frame->environment[0] & MW_FRAME_FLAG_C))
        return true;
    return is_mapped(frame->iseq, sizeof(*frame->iseq)) &&
           is_mapped(frame->iseq->body, sizeof(*frame->iseq->body)) && mw_frame_runs_ruby(frame);
}

static const char *check_frames(const struct mw_context *context)
{
    const struct mw_frame *end = mw_frames_end(context);
    size_t frame_bytes = (uintptr_t)end - (uintptr_t)context->frame;
    const struct mw_frame *top = NULL;

    if (frame_bytes > context->stack_words * sizeof(uintptr_t) ||
        frame_bytes % sizeof(struct mw_frame) != 0 || !is_mapped(context->frame, frame_bytes))
        return "its stack of frames has another shape";
    for (const struct mw_frame *frame = context->frame; frame < end; frame++) {
        if (!frame_is_sound(frame))
            return "its frames have another layout";
        if (!top && mw_frame_runs_ruby(frame))
            top = frame;
    }
    if (!top || RSTRING_PTR(mw_frame_path(top)) != rb_sourcefile() ||
        mw_frame_line(top) != rb_sourceline())
        return "its frames give another line than Ruby does";
    return NULL;
}

struct check {
    struct mw_thread_slots *slots;
    const char *mismatch;
};

static VALUE check_from_a_block(RB_BLOCK_CALL_FUNC_ARGLIST(unused, argument))
{
    struct check *check = (struct check *)argument;

    (void)unused, (void)argc, (void)argv, (void)blockarg;
    check->mismatch = check_frames(mw_read_thread_slot(check->slots->context));
    return Qnil;
}

const char *mw_layout_verify(struct mw_thread_slots *slots)
{
    struct check check = {slots, "the self-check did not run"};

    if (!rb_iseq_path || !rb_iseq_line_no || !rb_iseq_label || !rb_iseq_base_label)
        return "this Ruby does not export the functions for its compiled code";
    if (!find_slots(slots))
        return "its thread-local context was not found";
    /* From inside a block written in C, so that there is a frame to skip. */
    rb_proc_call_with_block(rb_proc_new(check_from_a_block, (VALUE)&check), 0, NULL, Qnil);
    return check.mismatch;
}
