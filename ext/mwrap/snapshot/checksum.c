#include "snapshot/checksum.h"

#include <endian.h>
#include <string.h>

enum { FACTS_SUM = 0, REST_SUM = 4, LABELS_SUM = 8 };

uint32_t mw_crc32(uint32_t crc, const char *bytes, size_t length)
{
    uint32_t table[256] = {0};
    uint32_t remainder = 1;

    /* The table is linear in its index, so it is cheap enough to build on each call. */
    for (unsigned bit = 128; bit; bit >>= 1) {
        remainder = (remainder >> 1) ^ (remainder & 1 ? 0xEDB88320 : 0);
        for (unsigned i = 0; i < MW_COUNT(table); i += 2 * bit)
            table[i + bit] = table[i] ^ remainder;
    }
    crc = ~crc;
    for (size_t i = 0; i < length; i++)
        crc = (crc >> 8) ^ table[(crc ^ (uint8_t)bytes[i]) & 0xFF];
    return ~crc;
}

static bool is_label(const char *key)
{
    return !strcmp(key, "pid") || !strcmp(key, "started") || !strcmp(key, "time") ||
           !strcmp(key, "occasion");
}

static void put(char *place, uint32_t sum)
{
    memcpy(place, &(uint32_t){htobe32(sum)}, sizeof(sum));
}

void mw_sums_fill(char *sums, const char *end, const char *facts, size_t facts_length)
{
    uint32_t labels = 0;
    uint32_t others = 0;

    for (const char *key = facts; key < facts + facts_length;) {
        const char *value = key + strlen(key) + 1;
        size_t length = strlen(value) + 1;
        uint32_t *sum = is_label(key) ? &labels : &others;

        others = mw_crc32(others, key, (size_t)(value - key));
        *sum = mw_crc32(*sum, value, length);
        key = value + length;
    }
    put(sums + FACTS_SUM, others);
    put(sums + LABELS_SUM, labels);
    put(sums + REST_SUM, mw_crc32(0, sums + LABELS_SUM, (size_t)(end - sums) - LABELS_SUM));
}
