/* The loops of the snapshot reader that run for every number. They accept any bytes. */
#include "binding.h"

enum { MORE = 0x80, BITS = 7, MOST_BYTES = 10, AT_ONCE = 256 };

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

        if (++length > MOST_BYTES || number >> (64 - BITS))
            return Qnil;
        number = number << BITS | (byte & (MORE - 1));
        if (byte & MORE)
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

void mh_define_number_tables(VALUE native)
{
    rb_define_singleton_method(native, "unpack_numbers", unpack_numbers, 2);
    rb_define_singleton_method(native, "within?", are_within, 5);
}
