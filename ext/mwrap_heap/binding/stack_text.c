/* The C of Mwrap::Formats::StackText and Batches. A large report has ten million frames. */
#include <ruby/io.h>
#include <string.h>

#include "binding.h"

/* A String that Ruby made with pack("L*"). */
struct numbers {
    const char *bytes;
    size_t count;
};

/* The first two are indexed by node. A frame's text lies between its start and the next one's. */
struct tree {
    struct numbers callers;
    struct numbers frames;
    struct numbers starts;
    const char *texts;
    size_t texts_length;
};

static struct numbers numbers_of(VALUE string)
{
    Check_Type(string, T_STRING);
    return (struct numbers){RSTRING_PTR(string), (size_t)RSTRING_LEN(string) / sizeof(uint32_t)};
}

static inline size_t number_at(struct numbers numbers, size_t index)
{
    uint32_t number;

    if (index >= numbers.count)
        rb_raise(rb_eIndexError, "a stack refers to something that is not there");
    memcpy(&number, numbers.bytes + index * sizeof(number), sizeof(number));
    return number;
}

struct step {
    const char *text;
    size_t length;
    size_t caller;
};

static inline struct step step_at(const struct tree *tree, size_t node)
{
    size_t frame = number_at(tree->frames, node);
    size_t start = number_at(tree->starts, frame);
    size_t end = number_at(tree->starts, frame + 1);
    size_t caller = number_at(tree->callers, node);

    if (start > end || end > tree->texts_length || caller >= node)
        rb_raise(rb_eIndexError, "a stack's frames or callers are out of order");
    return (struct step){tree->texts + start, end - start, caller};
}

static size_t measure(const struct tree *tree, size_t node)
{
    size_t length = 0;

    while (node) {
        struct step step = step_at(tree, node);

        length += step.length;
        node = step.caller;
    }
    return length;
}

static void copy(const struct tree *tree, size_t node, char *to, size_t length, bool from_end)
{
    for (size_t done = 0; node;) {
        struct step step = step_at(tree, node);

        memcpy(to + (from_end ? length - done - step.length : done), step.text, step.length);
        done += step.length;
        node = step.caller;
    }
}

static struct tree tree_of(VALUE callers, VALUE frames, VALUE starts, VALUE texts)
{
    Check_Type(texts, T_STRING);
    return (struct tree){numbers_of(callers), numbers_of(frames), numbers_of(starts),
                         RSTRING_PTR(texts), (size_t)RSTRING_LEN(texts)};
}

/* Each frame's text ends with the separator, so the last one is cut off. Returns `to`. */
static VALUE append_stack(RB_UNUSED_VAR(VALUE self), VALUE to, VALUE innermost, VALUE callers,
                          VALUE frames, VALUE starts, VALUE texts, VALUE separator_length,
                          VALUE outermost_first)
{
    size_t cut = NUM2ULONG(separator_length);
    size_t node = NUM2UINT(innermost);
    struct tree tree = tree_of(callers, frames, starts, texts);
    size_t length = measure(&tree, node);

    Check_Type(to, T_STRING);
    rb_str_modify(to);

    size_t used = (size_t)RSTRING_LEN(to);
    if (rb_str_capacity(to) - used < length)
        rb_str_modify_expand(to, (long)length);
    tree = tree_of(callers, frames, starts, texts); /* `to` has moved, and could be one of these. */
    copy(&tree, node, RSTRING_PTR(to) + used, length, RTEST(outermost_first));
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
    rb_define_singleton_method(native, "append_stack", append_stack, 8);
    rb_define_singleton_method(native, "drain", drain, 2);
}
