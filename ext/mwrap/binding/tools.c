/* Mwrap::Native.run_tool, with which a program names its own C frames. */
#include "base/guard.h"
#include "binding/binding.h"
#include "copy/exec.h"
#include "copy/tool.h"

enum { POLL_MICROSECONDS = 100 };

struct run {
    struct mw_tool tool;
    int error;
};

static struct mw_slice slice_of(VALUE string)
{
    return (struct mw_slice){RSTRING_PTR(string), (size_t)RSTRING_LEN(string)};
}

static VALUE yield_output(VALUE argument)
{
    struct run *run = (struct run *)argument;
    VALUE result = run->error ? Qnil : rb_yield(INT2FIX(run->tool.output));

    while (!mw_copy_has_ended(&run->tool.helper))
        mw_pause(POLL_MICROSECONDS);
    return result;
}

static VALUE close_tool(VALUE argument)
{
    uint8_t state = mw_suspend_hooks();

    mw_tool_close(&((struct run *)argument)->tool);
    mw_resume_hooks(state);
    return Qnil;
}

/* Yields the descriptor of the tool's output, to be closed. Returns nil if it cannot be run. */
static VALUE run_tool(VALUE self, VALUE words, VALUE environment)
{
    struct run run;

    (void)self;
    StringValue(words);
    StringValue(environment);
    mw_end_copies_at_exec();

    uint8_t state = mw_suspend_hooks();

    run.error = mw_tool_start(&run.tool, slice_of(words), slice_of(environment));
    mw_resume_hooks(state);
    return rb_ensure(yield_output, (VALUE)&run, close_tool, (VALUE)&run);
}

void mw_define_tools(VALUE native)
{
    rb_define_singleton_method(native, "run_tool", run_tool, 2);
}
