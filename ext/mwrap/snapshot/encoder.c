#include "snapshot/encoder.h"

#include <endian.h>
#include <string.h>

size_t mw_section_begin(struct mw_buffer *out, const char *name)
{
    mw_buffer_add(out, name, 4);
    mw_buffer_add(out, &(uint64_t){0}, sizeof(uint64_t));
    return out->length;
}

void mw_section_end(struct mw_buffer *out, size_t start)
{
    uint64_t length = htobe64(out->length - start);

    if (!out->failed)
        memcpy(out->bytes + start - sizeof(length), &length, sizeof(length));
}

struct mw_detail mw_detail_of(uint32_t number)
{
    const struct mw_site *site = mw_site(number);

    return site->is_detail ? site->detail : (struct mw_detail){number};
}

uint64_t mw_string_of(const struct mw_encoder *encoder, enum mw_name_table table, uint32_t number)
{
    uint64_t before = MW_FIRST_SITE - 1;

    for (unsigned i = 0; i < table; i++)
        before += encoder->names[i];
    return number && number <= encoder->names[table] ? before + number : 0;
}
