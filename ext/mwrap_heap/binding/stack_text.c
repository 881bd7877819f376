/* The inner loop of Mwrap::Formats::StackText. A large report runs it for ten million frames. */
#include <ruby/encoding.h>
#include <string.h>

#include "binding.h"

enum { AT_ONCE = 16 };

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

/* Walks the stacks side by side, so that their cache misses overlap. */
static void measure(const struct tree *tree, const size_t *innermost, size_t *lengths)
{
    size_t nodes[AT_ONCE];

    memcpy(nodes, innermost, sizeof(nodes));
    for (bool any = true; any;) {
        any = false;
        for (int i = 0; i < AT_ONCE; i++) {
            if (!nodes[i])
                continue;

            struct step step = step_at(tree, nodes[i]);
            lengths[i] += step.length;
            nodes[i] = step.caller;
            any = true;
        }
    }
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

/*
 * Returns a String for each of the packed nodes. Each frame's text ends with the separator, so the
 * last one is cut off. The arguments are on Ruby's stack, so a GC does not move their bytes.
 */
static VALUE join_stacks(RB_UNUSED_VAR(VALUE self), VALUE packed_nodes, VALUE callers, VALUE frames,
                         VALUE starts, VALUE texts, VALUE separator_length, VALUE outermost_first)
{
    size_t cut = NUM2ULONG(separator_length);
    struct numbers wanted = numbers_of(packed_nodes);
    VALUE results = rb_ary_new();

    Check_Type(texts, T_STRING);

    const struct tree tree = {numbers_of(callers), numbers_of(frames), numbers_of(starts),
                              RSTRING_PTR(texts), (size_t)RSTRING_LEN(texts)};
    for (size_t first = 0; first < wanted.count; first += AT_ONCE) {
        size_t count = wanted.count - first < AT_ONCE ? wanted.count - first : AT_ONCE;
        size_t nodes[AT_ONCE] = {0};
        size_t lengths[AT_ONCE] = {0};

        for (size_t i = 0; i < count; i++)
            nodes[i] = number_at(wanted, first + i);
        measure(&tree, nodes, lengths);
        for (size_t i = 0; i < count; i++) {
            VALUE text = rb_enc_str_new(NULL, (long)lengths[i], rb_enc_get(texts));

            copy(&tree, nodes[i], RSTRING_PTR(text), lengths[i], RTEST(outermost_first));
            rb_str_set_len(text, lengths[i] > cut ? (long)(lengths[i] - cut) : 0);
            rb_ary_push(results, text);
        }
    }
    return results;
}

void mh_define_stack_text(VALUE native)
{
    rb_define_singleton_method(native, "join_stacks", join_stacks, 7);
}
