/* What the ledger's C tests share. They use no Ruby and no hooks; addresses are made up. */
#ifndef MW_TEST_CHECK_H
#define MW_TEST_CHECK_H

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/next.h"
#include "ledger/ledger.h"
#include "ledger/tally.h"
#include "ledger/verify.h"

#define CHECK_EQUAL(expected, actual) check_equal(expected, actual, #actual, __FILE__, __LINE__)
#define CHECK(condition) CHECK_EQUAL(true, !!(condition))

static inline void check_equal(uint64_t expected, uint64_t actual, const char *what,
                               const char *file, int line)
{
    if (expected != actual) {
        fprintf(stderr, "%s:%d: %s is %" PRIu64 ", not %" PRIu64 "\n", file, line, what, actual,
                expected);
        abort();
    }
}

/* Resolving makes private memory go through the sanitizers' mmap. */
static inline void start_ledger(void)
{
    mw_next_resolve();
    mw_suspend_hooks();
    CHECK(mw_ledger_init());
}

static inline void check_ledger(void)
{
    const char *fault = mw_ledger_find_fault();

    if (fault)
        mw_assertion_failed(fault, __FILE__, __LINE__);
}

static const uintptr_t HEAP = (uintptr_t)0x5000 << 32;

static inline uint32_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*state >> 33);
}

static inline uint32_t site_at(int line)
{
    return mw_site_for_line("test.rb", 7, line);
}

static inline void add(uintptr_t address, size_t size, uint32_t site)
{
    mw_ledger_add(address, size, (struct mw_origin){site, 0});
}

#endif
