/* Writes a report's numbers, as text or as Protocol Buffers. Each method returns `to`. */
#include "binding.h"

enum { WIRE_BITS = 3, WIRE_VARINT = 0, WIRE_LENGTH = 2 };

static void append_decimal(VALUE to, VALUE integer)
{
    char digits[20];
    char *end = digits + sizeof(digits);
    char *first = end;

    if (!FIXNUM_P(integer)) {
        Check_Type(integer, T_BIGNUM);
        rb_str_append(to, rb_big2str(integer, 10));
        return;
    }
    for (long left = labs(FIX2LONG(integer)); left > 0 || first == end; left /= 10)
        *--first = (char)('0' + left % 10);
    if (FIX2LONG(integer) < 0)
        *--first = '-';
    rb_str_cat(to, first, end - first);
}

/* Appends each label and the Integer at the same index. Kernel#format is much slower. */
static VALUE append_figures(RB_UNUSED_VAR(VALUE self), VALUE to, VALUE labels, VALUE figures)
{
    Check_Type(to, T_STRING);
    Check_Type(labels, T_ARRAY);
    Check_Type(figures, T_ARRAY);
    for (long at = 0; at < RARRAY_LEN(labels); at++) {
        VALUE label = RARRAY_AREF(labels, at);

        Check_Type(label, T_STRING);
        rb_str_cat(to, RSTRING_PTR(label), RSTRING_LEN(label));
        append_decimal(to, rb_ary_entry(figures, at));
    }
    return to;
}

/* The low 64 bits of its two's complement. */
static uint64_t low_bits(VALUE integer)
{
    uint64_t bits;

    if (FIXNUM_P(integer))
        return (uint64_t)FIX2LONG(integer);
    Check_Type(integer, T_BIGNUM);
    rb_integer_pack(integer, &bits, 1, sizeof(bits), 0,
                    INTEGER_PACK_NATIVE_BYTE_ORDER | INTEGER_PACK_2COMP);
    return bits;
}

/* Returns the end of what it wrote. */
static char *put_varint(char *bytes, uint64_t number)
{
    for (; number >= VARINT_MORE; number >>= VARINT_BITS)
        *bytes++ = (char)(number | VARINT_MORE);
    *bytes++ = (char)number;
    return bytes;
}

static VALUE append_varints(RB_UNUSED_VAR(VALUE self), VALUE to, VALUE integers)
{
    Check_Type(to, T_STRING);
    Check_Type(integers, T_ARRAY);
    for (long at = 0; at < RARRAY_LEN(integers); at++) {
        char bytes[VARINT_MOST_BYTES];

        rb_str_cat(to, bytes, put_varint(bytes, low_bits(RARRAY_AREF(integers, at))) - bytes);
    }
    return to;
}

/* The value is an Integer, or a String with the bytes of a text, a message or packed numbers. */
static VALUE append_field(RB_UNUSED_VAR(VALUE self), VALUE to, VALUE field, VALUE value)
{
    bool has_length = RB_TYPE_P(value, T_STRING);
    uint64_t tag = low_bits(field) << WIRE_BITS | (has_length ? WIRE_LENGTH : WIRE_VARINT);
    uint64_t number = has_length ? (uint64_t)RSTRING_LEN(value) : low_bits(value);
    char head[2 * VARINT_MOST_BYTES];

    Check_Type(to, T_STRING);
    rb_str_cat(to, head, put_varint(put_varint(head, tag), number) - head);
    return has_length ? rb_str_cat(to, RSTRING_PTR(value), (long)number) : to;
}

void mh_define_encoders(VALUE native)
{
    rb_define_singleton_method(native, "append_figures", append_figures, 3);
    rb_define_singleton_method(native, "append_varints", append_varints, 2);
    rb_define_singleton_method(native, "append_field", append_field, 3);
}
