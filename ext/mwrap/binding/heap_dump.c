/* The fork behind Mwrap::Heap.dump. */
#include "binding/binding.h"
#include "control/heap_copy.h"

static int given_output(const struct mw_heap_copy *copy)
{
    return copy->output;
}

static VALUE run_copy(VALUE argument)
{
    struct mw_heap_copy *copy = (struct mw_heap_copy *)argument;

    rb_thread_check_ints(); /* so that the copy finds no finalizer due */
    mw_heap_copy_start(copy);
    while (!mw_heap_copy_has_ended(copy))
        rb_thread_wait_for((struct timeval){.tv_usec = 5000});
    return Qnil;
}

static VALUE close_copy(VALUE copy)
{
    mw_heap_copy_close((struct mw_heap_copy *)copy);
    return Qnil;
}

/* Returns nil, or what went wrong. */
static VALUE dump_heap(VALUE self, VALUE fd)
{
    struct mw_heap_copy copy = {given_output, NUM2INT(fd)};

    (void)self;
    rb_ensure(run_copy, (VALUE)&copy, close_copy, (VALUE)&copy);
    return copy.problem[0] ? rb_filesystem_str_new_cstr(copy.problem) : Qnil;
}

void mw_define_heap_dump(VALUE native)
{
    rb_define_singleton_method(native, "dump_heap", dump_heap, 1);
}
