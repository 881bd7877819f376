#include "locate/unwind.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/auxv.h>
#include <unwind.h>

#include "base/elf.h"
#include "base/loader_lock.h"
#include "base/next.h"
#include "ledger/sites.h"
#include "ledger/stacks.h"
#include "locate/native.h"

/* Room for mwrap's own frames, which are left out. */
enum { OWN_FRAMES = 8 };

/*
 * A cache entry has 42 bits of a stack's hash above its node. With the 16 bits of the index, 58
 * bits of the hash must match.
 */
enum { CACHE_SIZE = 65536, NODE_BITS = 22 };
_Static_assert(MW_MAX_NODES < 1 << NODE_BITS, "a node fits its bits");

static _Atomic uint64_t cache[CACHE_SIZE];

static _Atomic(int (*)(void **, int)) libunwind_backtrace;
static uintptr_t libgcc_base;

/*
 * libunwind takes its own lock and then the loader's, which can deadlock two threads. So only one
 * thread uses it at a time, and the others use libgcc.
 */
static struct mw_lock libunwind_lock;

static __typeof__(_Unwind_Backtrace) *libgcc_backtrace;
static __typeof__(_Unwind_GetIP) *libgcc_address;

/* RTLD_LOCAL: in the global scope, libunwind would take over the program's C++ exceptions. */
bool mw_unwind_init(void)
{
    void *libgcc = dlopen("libgcc_s.so.1", RTLD_NOW | RTLD_LOCAL);
    void *libunwind = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);

    if (libgcc) {
        libgcc_backtrace = dlsym(libgcc, "_Unwind_Backtrace");
        libgcc_address = dlsym(libgcc, "_Unwind_GetIP");
    }
    libgcc_base = mw_elf_find((const void *)libgcc_backtrace).dlpi_addr;
    if (libunwind)
        libunwind_backtrace = dlsym(libunwind, "unw_backtrace");
    mw_loader_lock_follow_forks();
    dlerror();
    return libunwind_backtrace || libgcc_backtrace;
}

/*
 * libunwind's cache of frame layouts cannot be flushed, so it is not used again. libgcc has no such
 * cache.
 */
void mw_unwind_forget_addresses(void)
{
    if (!libunwind_backtrace && !libgcc_backtrace)
        return;
    libunwind_backtrace = NULL;
    for (size_t i = 0; i < CACHE_SIZE; i++)
        MW_STORE(cache[i], 0);
}

struct trace {
    void **addresses;
    int count;
    int room;
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument)
{
    struct trace *trace = argument;

    trace->addresses[trace->count++] = (void *)libgcc_address(context);
    return trace->count < trace->room ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* On aarch64, libunwind 1.6 gives each return address less one. Instructions there are aligned. */
static void correct_addresses(const struct trace *trace)
{
#ifdef __aarch64__
    for (int i = 0; i < trace->count; i++)
        trace->addresses[i] = (void *)mw_round_up((uintptr_t)trace->addresses[i], 4);
#else
    (void)trace;
#endif
}

static void call_an_unwinder(struct trace *trace)
{
    int (*backtrace)(void **, int) = MW_LOAD(libunwind_backtrace);
    int saved_errno = errno;

    if (backtrace && mw_try_lock(&libunwind_lock)) {
        trace->count = backtrace(trace->addresses, trace->room);
        mw_unlock(&libunwind_lock);
        correct_addresses(trace);
    } else if (libgcc_backtrace) {
        libgcc_backtrace(add_frame, trace);
    }
    errno = saved_errno;
}

static void unwind(struct trace *trace)
{
    if (!mw_loader_lock_begin_use())
        return;
    call_an_unwinder(trace);
    mw_loader_lock_end_use();
}

/* The loader and libgcc allocate while they hold the locks that unwinders take. */
static bool may_hold_unwinders_lock(uint32_t site)
{
    const struct mw_site_key *key = &mw_site(site)->key;
    uintptr_t base = key->address - (uintptr_t)key->position;

    return base && (base == getauxval(AT_BASE) || base == libgcc_base);
}

static uint32_t intern_stack(void *const *addresses, unsigned count)
{
    uint32_t node = 0;

    while (count-- > 0) {
        node = mw_node_intern(node, mw_frame_intern(mw_native_site(addresses[count]), 0));
        if (!node)
            break;
    }
    return node;
}

uint32_t mw_native_stack(const void *caller, unsigned depth)
{
    void *addresses[depth + OWN_FRAMES];
    struct trace trace = {addresses, 0, (int)(depth + OWN_FRAMES)};
    unsigned kept = 0;
    uint64_t hash = 0;
    unsigned refusals = mw_loader_lock_refusals;

    if (!may_hold_unwinders_lock(mw_native_site(caller)) && refusals == mw_loader_lock_refusals)
        unwind(&trace);
    for (int i = 0; i < trace.count && kept < depth; i++) {
        if (addresses[i] && !mw_is_own_address(addresses[i]) && (kept || addresses[i] == caller))
            addresses[kept++] = addresses[i];
    }
    if (kept == 0)
        addresses[kept++] = (void *)caller;
    for (unsigned i = 0; i < kept; i++)
        hash = mw_hash_word(hash, (uintptr_t)addresses[i]);

    _Atomic uint64_t *entry = &cache[hash % CACHE_SIZE];
    uint64_t tag = hash >> NODE_BITS << NODE_BITS;
    uint64_t node = MW_ACQUIRE(*entry) ^ tag;
    if (node == 0 || node >> NODE_BITS) {
        node = intern_stack(addresses, kept);
        if (refusals == mw_loader_lock_refusals)
            MW_PUBLISH(*entry, tag | node);
    }
    return (uint32_t)node;
}
