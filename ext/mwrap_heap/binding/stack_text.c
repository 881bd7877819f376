/* The C of Mwrap::Formats::StackText and Batches. A large report has ten million frames. */
#include <ruby/io.h>
#include <string.h>

#include "binding.h"

/* A node of the call tree. Its frame's text takes what its stack has more than its caller's. */
struct step {
    uint32_t caller;
    uint32_t start;
    size_t stack_length;
};

/* The tree, checked once as it is copied. Each frame's text ends with the separator. */
struct table {
    struct step *steps;
    size_t count;
    char *texts;
    size_t separator_length;
};

static void free_table(void *data)
{
    struct table *table = data;

    ruby_xfree(table->steps);
    ruby_xfree(table->texts);
    ruby_xfree(table);
}

static const rb_data_type_t table_type = {.wrap_struct_name = "Mwrap::Native::StackTable",
                                          .function = {.dfree = free_table},
                                          .flags = RUBY_TYPED_FREE_IMMEDIATELY};

static uint32_t number_at(VALUE numbers, size_t index, size_t most)
{
    VALUE number = index < (size_t)RARRAY_LEN(numbers) ? RARRAY_AREF(numbers, (long)index) : Qnil;

    if (!FIXNUM_P(number) || (size_t)FIX2LONG(number) > (most < UINT32_MAX ? most : UINT32_MAX))
        rb_raise(rb_eIndexError, "a stack refers to something that is not there");
    return (uint32_t)FIX2LONG(number);
}

/*
 * `callers` and `frames` are indexed by node. A frame's text lies in `texts` between its start and
 * the next frame's.
 */
static VALUE new_table(VALUE class, VALUE callers, VALUE frames, VALUE starts, VALUE texts,
                       VALUE separator_length)
{
    struct table *table;
    VALUE self = TypedData_Make_Struct(class, struct table, &table_type, table);

    table->separator_length = NUM2ULONG(separator_length);
    Check_Type(callers, T_ARRAY);
    Check_Type(frames, T_ARRAY);
    Check_Type(starts, T_ARRAY);
    Check_Type(texts, T_STRING);

    size_t length = (size_t)RSTRING_LEN(texts);

    table->texts = ruby_xmalloc(length);
    memcpy(table->texts, RSTRING_PTR(texts), length);
    table->count = (size_t)RARRAY_LEN(callers);
    table->steps = ruby_xcalloc(table->count, sizeof(struct step));
    for (size_t node = 1; node < table->count; node++) {
        uint32_t caller = number_at(callers, node, node - 1);
        size_t frame = number_at(frames, node, UINT32_MAX);
        uint32_t end = number_at(starts, frame + 1, length);
        uint32_t start = number_at(starts, frame, end);

        table->steps[node] =
            (struct step){caller, start, table->steps[caller].stack_length + (end - start)};
    }
    return self;
}

static void copy(const struct table *table, size_t node, char *to, bool outermost_first)
{
    const struct step *steps = table->steps;

    for (const struct step *step = &steps[node]; step != steps; step = &steps[step->caller]) {
        size_t outer = steps[step->caller].stack_length;

        memcpy(to + (outermost_first ? outer : steps[node].stack_length - step->stack_length),
               table->texts + step->start, step->stack_length - outer);
    }
}

/* Appends a node's stack without its last separator, and returns `to`. */
static VALUE append_stack(VALUE self, VALUE to, VALUE innermost, VALUE outermost_first)
{
    const struct table *table = rb_check_typeddata(self, &table_type);
    size_t node = NUM2UINT(innermost);

    if (node >= table->count)
        rb_raise(rb_eIndexError, "the tree has no such stack");
    Check_Type(to, T_STRING);
    rb_str_modify(to);

    size_t used = (size_t)RSTRING_LEN(to);
    size_t length = table->steps[node].stack_length;
    size_t cut = table->separator_length;

    if (rb_str_capacity(to) - used < length)
        rb_str_modify_expand(to, (long)length);
    copy(table, node, RSTRING_PTR(to) + used, RTEST(outermost_first));
    rb_str_set_len(to, (long)(used + (length > cut ? length - cut : 0)));
    return to;
}

/* Writes and empties the text. From Ruby 3.4, IO#write may keep a String's bytes until a GC. */
static VALUE drain(RB_UNUSED_VAR(VALUE self), VALUE text, VALUE io)
{
    Check_Type(text, T_STRING);
    if (!RB_TYPE_P(io, T_FILE))
        rb_io_write(io, text);
    else if (rb_io_bufwrite(io, RSTRING_PTR(text), (size_t)RSTRING_LEN(text)) < 0)
        rb_sys_fail(NULL);
    rb_str_modify(text);
    rb_str_set_len(text, 0);
    return Qnil;
}

void mh_define_stack_text(VALUE native)
{
    VALUE table = rb_define_class_under(native, "StackTable", rb_cObject);

    rb_undef_alloc_func(table);
    rb_define_singleton_method(table, "new", new_table, 5);
    rb_define_method(table, "append", append_stack, 3);
    rb_define_singleton_method(native, "drain", drain, 2);
}
