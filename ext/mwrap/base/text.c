#include "base/text.h"

#include <stdio.h>

/* The length of the control character (C0, DEL, or C1 in UTF-8) that starts here, or 0. */
static size_t control_at(const unsigned char *bytes, size_t length)
{
    if (bytes[0] < 0x20 || bytes[0] == 0x7f)
        return 1;
    return length > 1 && bytes[0] == 0xc2 && bytes[1] >= 0x80 && bytes[1] < 0xa0 ? 2 : 0;
}

void mw_text_add(struct mw_text *text, const char *bytes, size_t length)
{
    const unsigned char *input = (const unsigned char *)bytes;

    for (size_t i = 0; i < length && text->length < text->capacity;) {
        size_t control = text->escaping ? control_at(input + i, length - i) : 0;

        if (control == 0)
            text->bytes[text->length++] = bytes[i++];
        for (; control > 0; control--)
            mw_text_format(text, "\\x%02X", input[i++]);
    }
}

void mw_text_format(struct mw_text *text, const char *format, ...)
{
    size_t room = text->capacity - text->length;
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(text->bytes + text->length, room, format, arguments);
    va_end(arguments);
    if (length > 0 && room > 0)
        text->length += MW_MIN((size_t)length, room - 1);
}

void mw_text_number(struct mw_text *text, uint64_t number, int width)
{
    char digits[32] = {0};
    char *first = &digits[sizeof(digits) - 1];

    for (unsigned count = 0; count == 0 || number > 0; count++, number /= 10) {
        if (count > 0 && count % 3 == 0)
            *--first = ',';
        *--first = (char)('0' + number % 10);
    }
    mw_text_format(text, "%*s", width, first);
}

void mw_text_end_line(struct mw_text *text)
{
    text->length = MW_MIN(text->length, text->capacity - 1);
    text->bytes[text->length++] = '\n';
}
