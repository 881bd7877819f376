/* Mwrap::Native.run_tool, with which a program names its own C frames. */
#include "base/guard.h"
#include "binding/binding.h"
#include "copy/exec.h"
#include "copy/tool.h"

enum { POLL_MICROSECONDS = 500 };

static VALUE read_output(VALUE argument)
{
    struct mw_tool *tool = (struct mw_tool *)argument;
    VALUE scheduler = mw_scheduler_for_pauses();

    for (bool has_more = true; has_more;) {
        mw_pause(scheduler, POLL_MICROSECONDS);

        uint8_t state = mw_suspend_hooks();

        has_more = mw_tool_read(tool);
        mw_resume_hooks(state);
    }
    if (tool->output.failed)
        rb_raise(rb_eNoMemError, "no memory for a tool's output");
    return tool->was_killed ? Qnil : rb_str_new(tool->output.bytes, (long)tool->output.length);
}

static VALUE close_tool(VALUE tool)
{
    uint8_t state = mw_suspend_hooks();

    mw_tool_close((struct mw_tool *)tool);
    mw_resume_hooks(state);
    return Qnil;
}

/* The tool's output, or nil if it cannot be run or was killed. */
static VALUE run_tool(VALUE self, VALUE words, VALUE environment)
{
    struct mw_tool tool;

    (void)self;
    StringValue(words);
    StringValue(environment);
    mw_end_copies_at_exec();

    uint8_t state = mw_suspend_hooks();
    bool runs = mw_tool_start(&tool, mw_slice_of(words), mw_slice_of(environment));

    mw_resume_hooks(state);
    return runs ? rb_ensure(read_output, (VALUE)&tool, close_tool, (VALUE)&tool)
                : close_tool((VALUE)&tool);
}

void mw_define_tools(VALUE native)
{
    rb_define_singleton_method(native, "run_tool", run_tool, 2);
}
