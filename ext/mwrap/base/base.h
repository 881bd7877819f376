/* Macros and small helpers that every folder uses. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MW_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define MW_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define MW_INLINE static inline __attribute__((always_inline))
#define MW_NOINLINE __attribute__((noinline))
#define MW_COLD __attribute__((noinline, cold))
#define MW_EXPORT __attribute__((visibility("default")))
#define MW_PRINTF(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))

/* A global that the hooks read: hidden, so it is reached without the GOT. */
#define MW_SHARED extern __attribute__((visibility("hidden")))

/* The other TLS models go through __tls_get_addr, which may allocate. */
#define MW_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

#define MW_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MW_MIN(a, b) ((a) < (b) ? (a) : (b))
#define MW_MAX(a, b) ((a) > (b) ? (a) : (b))

#define MW_LOAD(object) atomic_load_explicit(&(object), memory_order_relaxed)
#define MW_STORE(object, value) atomic_store_explicit(&(object), value, memory_order_relaxed)
#define MW_ACQUIRE(object) atomic_load_explicit(&(object), memory_order_acquire)
#define MW_PUBLISH(object, value) atomic_store_explicit(&(object), value, memory_order_release)

/*
 * A fork can stop another thread between any two stores, and the child sees only the first. This
 * keeps the compiler from reordering them.
 */
#define MW_IN_ORDER() atomic_signal_fence(memory_order_seq_cst)

/* The debug build (--enable-debug) checks invariants, and aborts if one is broken. */
#ifndef MW_DEBUG
#define MW_DEBUG 0
#endif

_Noreturn void mw_assertion_failed(const char *what, const char *file, int line);

#define MW_ASSERT(condition)                                                                       \
    (!MW_DEBUG || (condition) ? (void)0 : mw_assertion_failed(#condition, __FILE__, __LINE__))

struct mw_range {
    uintptr_t start;
    uintptr_t end;
};

static inline bool mw_range_has(struct mw_range range, uintptr_t address)
{
    return address - range.start < range.end - range.start;
}

/*
 * Each item begins with a range, and those are in order and do not overlap. Returns the index of
 * the first that ends past `address`.
 */
static inline size_t mw_range_search_in(const void *items, size_t count, size_t size,
                                        uintptr_t address)
{
    size_t low = 0;

    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (((const struct mw_range *)((const char *)items + middle * size))->end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static inline size_t mw_range_search(const struct mw_range *ranges, size_t count, uintptr_t address)
{
    return mw_range_search_in(ranges, count, sizeof(*ranges), address);
}

static inline size_t mw_round_up(size_t size, size_t power_of_two)
{
    return (size + power_of_two - 1) & ~(power_of_two - 1);
}

static inline uint64_t mw_fold_product(uint64_t one, uint64_t other)
{
    __uint128_t product = (__uint128_t)one * other;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t mw_hash_word(uint64_t hash, uint64_t word)
{
    return mw_fold_product(hash ^ word ^ 0x2d358dccaa6c78a5U, 0x9e3779b97f4a7c15U);
}

#if defined(__x86_64__) && !defined(__clang__) && __GNUC__ < 11
/* This compiler has no builtin for it. */
MW_INLINE const char *mw_thread_pointer(void)
{
    const char *pointer;

    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}
#else
MW_INLINE const char *mw_thread_pointer(void)
{
    return __builtin_thread_pointer();
}
#endif
