#include "tables.h"

#include <stdlib.h>
#include <string.h>

enum { MIN_CAPACITY = 64 };

uint64_t mh_hash_text(struct mh_text text)
{
    uint64_t hash = text.length;
    uint64_t word = 0;

    for (; text.length >= sizeof(word); text.length -= sizeof(word), text.bytes += sizeof(word)) {
        memcpy(&word, text.bytes, sizeof(word));
        hash = mh_mix(hash, word);
    }
    for (word = 0; text.length > 0; text.length--)
        word = word << 8 | (uint8_t)*text.bytes++;
    return mh_mix(hash, word);
}

bool mh_grow(void *array_pointer, size_t *capacity, size_t count, size_t item_size)
{
    if (count <= *capacity)
        return true;

    size_t wanted = count + count / 2 + MIN_CAPACITY;
    void *array;

    memcpy(&array, array_pointer, sizeof(array));
    array = realloc(array, wanted * item_size);
    if (!array)
        return false;
    memcpy(array_pointer, &array, sizeof(array));
    *capacity = wanted;
    return true;
}

static uint32_t *bucket_of(const struct mh_sums *sums, uint64_t first, uint64_t second)
{
    return &sums->buckets[mh_mix(mh_mix(0, first), second) & (sums->bucket_count - 1)];
}

static bool rehash(struct mh_sums *sums)
{
    size_t bucket_count = sums->bucket_count ? 4 * sums->bucket_count : MIN_CAPACITY;
    uint32_t *buckets = calloc(bucket_count, sizeof(*buckets));
    if (!buckets)
        return false;

    free(sums->buckets);
    sums->buckets = buckets;
    sums->bucket_count = bucket_count;
    for (uint32_t i = 0; i < sums->count; i++) {
        uint32_t *bucket = bucket_of(sums, sums->all[i].key[0], sums->all[i].key[1]);

        sums->all[i].next = *bucket;
        *bucket = i + 1;
    }
    return true;
}

struct mh_sum *mh_sum_find(const struct mh_sums *sums, uint64_t first, uint64_t second)
{
    uint32_t number = sums->buckets ? *bucket_of(sums, first, second) : 0;

    for (; number; number = sums->all[number - 1].next) {
        if (sums->all[number - 1].key[0] == first && sums->all[number - 1].key[1] == second)
            return &sums->all[number - 1];
    }
    return NULL;
}

struct mh_sum *mh_sum_find_or_add(struct mh_sums *sums, uint64_t first, uint64_t second)
{
    struct mh_sum *found = mh_sum_find(sums, first, second);

    if (found || sums->count >= INT32_MAX || (sums->count >= sums->bucket_count && !rehash(sums)) ||
        !mh_grow(&sums->all, &sums->capacity, sums->count + 1, sizeof(*sums->all)))
        return found;

    uint32_t *bucket = bucket_of(sums, first, second);
    sums->all[sums->count++] = (struct mh_sum){{first, second}, .next = *bucket};
    *bucket = (uint32_t)sums->count;
    return &sums->all[sums->count - 1];
}

bool mh_sum_add(struct mh_sums *sums, uint64_t first, uint64_t second, uint32_t node,
                uint64_t bytes)
{
    struct mh_sum *sum = mh_sum_find_or_add(sums, first, second);

    if (sum && sum->count++ == 0)
        sum->example = node;
    if (sum)
        sum->bytes += bytes;
    return sum != NULL;
}

void mh_sums_free(struct mh_sums *sums)
{
    free(sums->all);
    free(sums->buckets);
    *sums = (struct mh_sums){0};
}

uint32_t mh_intern(struct mh_strings *strings, struct mh_text text)
{
    uint64_t hash = mh_hash_text(text);

    if (!mh_grow(&strings->bytes, &strings->capacity, strings->length + text.length + 1, 1))
        return 0;
    for (uint64_t probe = 0;; probe++) {
        struct mh_sum *entry = mh_sum_find_or_add(&strings->index, hash, probe);
        if (!entry)
            return 0;

        if (!entry->example) {
            entry->example = (uint32_t)strings->index.count;
            entry->bytes = strings->length;
            entry->count = text.length;
            memcpy(strings->bytes + strings->length, text.bytes, text.length);
            strings->length += text.length;
        }
        if (entry->count == text.length &&
            memcmp(strings->bytes + entry->bytes, text.bytes, text.length) == 0)
            return entry->example;
    }
}

struct mh_text mh_string(const struct mh_strings *strings, uint32_t number)
{
    const struct mh_sum *entry = number ? &strings->index.all[number - 1] : NULL;

    return entry ? (struct mh_text){strings->bytes + entry->bytes, entry->count}
                 : (struct mh_text){0};
}

void mh_strings_free(struct mh_strings *strings)
{
    mh_sums_free(&strings->index);
    free(strings->bytes);
    *strings = (struct mh_strings){0};
}
