/* The loops that run for every number of a snapshot. They accept any bytes. */
#include "binding.h"

enum { AT_ONCE = 256 };

/* As unpack("w*"), but many times as fast, and nil if a number has more than 64 bits. */
static VALUE unpack_numbers(RB_UNUSED_VAR(VALUE self), VALUE payload, VALUE expected_count)
{
    VALUE numbers = rb_ary_new_capa(NUM2LONG(expected_count));
    VALUE batch[AT_ONCE];
    long count = 0;
    uint64_t number = 0;
    int length = 0;

    Check_Type(payload, T_STRING);
    for (long at = 0; at < RSTRING_LEN(payload); at++) {
        uint8_t byte = (uint8_t)RSTRING_PTR(payload)[at];

        if (++length > VARINT_MOST_BYTES || number >> (64 - VARINT_BITS))
            return Qnil;
        number = number << VARINT_BITS | (byte & (VARINT_MORE - 1));
        if (byte & VARINT_MORE)
            continue;
        batch[count++] = ULL2NUM(number);
        number = 0;
        length = 0;
        if (count == AT_ONCE) {
            rb_ary_cat(numbers, batch, count);
            count = 0;
        }
    }
    return rb_ary_cat(numbers, batch, count);
}

/* Whether every `step`-th number of a table, from the index `first`, is from `low` to `high`. */
static VALUE are_within(RB_UNUSED_VAR(VALUE self), VALUE table, VALUE first, VALUE step, VALUE low,
                        VALUE high)
{
    size_t start = NUM2UINT(first);
    size_t width = NUM2UINT(step);
    long least = NUM2LONG(low);
    long most = NUM2LONG(high);

    Check_Type(table, T_ARRAY);
    for (size_t at = start; at < (size_t)RARRAY_LEN(table); at += width) {
        VALUE number = RARRAY_AREF(table, (long)at);

        if (!FIXNUM_P(number) || FIX2LONG(number) < least || FIX2LONG(number) > most)
            return Qfalse;
    }
    return Qtrue;
}

/*
 * The depth of the deepest stack in a table of nodes, each a caller and a frame. Nil unless every
 * caller comes before its callees.
 */
static VALUE deepest_stack(RB_UNUSED_VAR(VALUE self), VALUE nodes)
{
    Check_Type(nodes, T_ARRAY);

    long count = RARRAY_LEN(nodes) / 2;
    VALUE buffer;
    uint32_t *depths = ALLOCV_N(uint32_t, buffer, count + 1);
    uint32_t deepest = depths[0] = 0;
    long node = 1;

    for (; node < count; node++) {
        VALUE caller = RARRAY_AREF(nodes, 2 * node);

        if (!FIXNUM_P(caller) || FIX2LONG(caller) < 0 || FIX2LONG(caller) >= node)
            break;
        depths[node] = depths[FIX2LONG(caller)] + 1;
        deepest = depths[node] > deepest ? depths[node] : deepest;
    }
    ALLOCV_END(buffer);
    return node < count ? Qnil : UINT2NUM(deepest);
}

static void add_at(VALUE sums, VALUE index, VALUE number)
{
    long at = NUM2LONG(index);
    VALUE sum = rb_ary_entry(sums, at);
    bool is_small = FIXNUM_P(sum) && FIXNUM_P(number);

    rb_ary_store(sums, at,
                 is_small ? LONG2NUM(FIX2LONG(sum) + FIX2LONG(number))
                          : rb_funcall(sum, '+', 1, number));
}

/* Adds each node's Integer to those of all its callers, which must come before it. */
static VALUE add_to_callers(RB_UNUSED_VAR(VALUE self), VALUE callers, VALUE numbers)
{
    Check_Type(callers, T_ARRAY);
    Check_Type(numbers, T_ARRAY);
    for (long node = RARRAY_LEN(callers) - 1; node > 0; node--)
        add_at(numbers, rb_ary_entry(callers, node), rb_ary_entry(numbers, node));
    return numbers;
}

/* Adds up the records of AGES from an age on. Each is a site, an age, bytes and a count. */
static VALUE add_ages(RB_UNUSED_VAR(VALUE self), VALUE ages, VALUE min_age, VALUE bytes,
                      VALUE counts)
{
    Check_Type(ages, T_ARRAY);
    Check_Type(bytes, T_ARRAY);
    Check_Type(counts, T_ARRAY);
    for (long at = 0; at < RARRAY_LEN(ages); at += 4) {
        VALUE age = rb_ary_entry(ages, at + 1);
        bool is_small = FIXNUM_P(age) && FIXNUM_P(min_age);

        if (is_small ? FIX2LONG(age) < FIX2LONG(min_age) : RTEST(rb_funcall(age, '<', 1, min_age)))
            continue;
        add_at(bytes, rb_ary_entry(ages, at), rb_ary_entry(ages, at + 2));
        add_at(counts, rb_ary_entry(ages, at), rb_ary_entry(ages, at + 3));
    }
    return Qnil;
}

void mh_define_number_tables(VALUE native)
{
    rb_define_singleton_method(native, "unpack_numbers", unpack_numbers, 2);
    rb_define_singleton_method(native, "within?", are_within, 5);
    rb_define_singleton_method(native, "deepest_stack", deepest_stack, 1);
    rb_define_singleton_method(native, "add_to_callers", add_to_callers, 2);
    rb_define_singleton_method(native, "add_ages", add_ages, 4);
}
