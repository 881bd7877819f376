#include "base/quantity.h"

#include <string.h>

enum { NOT_A_DIGIT = 99, MAX_FRACTION_SCALE = 1000000000 };

struct unit {
    const char *names[6];
    uint64_t worth;
};

static bool is_space(char byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static int lower(char byte)
{
    return byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte;
}

static struct mw_slice drop(struct mw_slice slice, size_t count)
{
    return (struct mw_slice){slice.bytes + count, slice.length - count};
}

struct mw_slice mw_slice_trim(struct mw_slice slice)
{
    while (slice.length > 0 && is_space(slice.bytes[0]))
        slice = drop(slice, 1);
    while (slice.length > 0 && is_space(slice.bytes[slice.length - 1]))
        slice.length--;
    return slice;
}

bool mw_slice_is(struct mw_slice slice, const char *word)
{
    if (slice.length != strlen(word))
        return false;
    for (size_t i = 0; i < slice.length; i++) {
        if (lower(slice.bytes[i]) != word[i])
            return false;
    }
    return true;
}

static unsigned first_digit(struct mw_slice text)
{
    int byte = text.length > 0 ? lower(text.bytes[0]) : 0;

    if (byte >= '0' && byte <= '9')
        return (unsigned)(byte - '0');
    return byte >= 'a' && byte <= 'f' ? (unsigned)(byte - 'a' + 10) : NOT_A_DIGIT;
}

/* Takes the digits off the front of `text`. Returns false on overflow. */
static bool take_digits(struct mw_slice *text, unsigned base, uint64_t *value)
{
    for (*value = 0; first_digit(*text) < base; *text = drop(*text, 1)) {
        if (__builtin_mul_overflow(*value, base, value) ||
            __builtin_add_overflow(*value, first_digit(*text), value))
            return false;
    }
    return true;
}

bool mw_parse_count(struct mw_slice text, uint64_t *count)
{
    bool is_hex = text.length > 2 && mw_slice_is((struct mw_slice){text.bytes, 2}, "0x");
    struct mw_slice rest = drop(text, is_hex ? 2 : 0);
    uint64_t value;

    if (rest.length == 0 || !take_digits(&rest, is_hex ? 16 : 10, &value) || rest.length > 0)
        return false;
    *count = value;
    return true;
}

static uint64_t worth_of(struct mw_slice name, const struct unit *units)
{
    for (; units->worth; units++) {
        for (size_t i = 0; i < MW_COUNT(units->names) && units->names[i]; i++) {
            if (mw_slice_is(name, units->names[i]))
                return units->worth;
        }
    }
    return 0;
}

static bool parse_quantity(struct mw_slice text, const struct unit *units, uint64_t *quantity)
{
    bool has_digits = first_digit(text) < 10;
    uint64_t whole;
    uint64_t fraction = 0;
    uint64_t scale = 1;

    if (!take_digits(&text, 10, &whole))
        return false;
    if (text.length > 0 && text.bytes[0] == '.') {
        for (text = drop(text, 1); first_digit(text) < 10; text = drop(text, 1)) {
            has_digits = true;
            if (scale < MAX_FRACTION_SCALE) {
                fraction = fraction * 10 + first_digit(text);
                scale *= 10;
            }
        }
    }

    uint64_t worth = worth_of(mw_slice_trim(text), units);
    __uint128_t value = (__uint128_t)whole * worth + (__uint128_t)fraction * worth / scale;
    if (!has_digits || worth == 0 || value > UINT64_MAX)
        return false;
    *quantity = (uint64_t)value;
    return true;
}

bool mw_parse_size(struct mw_slice text, uint64_t *bytes)
{
    static const struct unit units[] = {
        {{"", "b", "byte", "bytes"}, 1},        {{"k", "kb", "ki", "kib"}, 1ULL << 10},
        {{"m", "mb", "mi", "mib"}, 1ULL << 20}, {{"g", "gb", "gi", "gib"}, 1ULL << 30},
        {{"t", "tb", "ti", "tib"}, 1ULL << 40}, {{NULL}, 0},
    };

    return mw_parse_count(text, bytes) || parse_quantity(text, units, bytes);
}

static bool has_nonzero_digit(struct mw_slice text)
{
    for (size_t i = 0; i < text.length; i++) {
        if (text.bytes[i] >= '1' && text.bytes[i] <= '9')
            return true;
    }
    return false;
}

bool mw_parse_time(struct mw_slice text, uint64_t *milliseconds)
{
    static const struct unit units[] = {
        {{"ms"}, 1},
        {{"", "s", "sec", "secs", "second", "seconds"}, 1000},
        {{"m", "min", "mins", "minute", "minutes"}, 60 * 1000},
        {{"h", "hr", "hrs", "hour", "hours"}, 60 * 60 * 1000},
        {{"d", "day", "days"}, 24 * 60 * 60 * 1000},
        {{NULL}, 0},
    };

    if (!parse_quantity(text, units, milliseconds))
        return false;
    if (*milliseconds == 0 && has_nonzero_digit(text))
        *milliseconds = 1;
    return true;
}
