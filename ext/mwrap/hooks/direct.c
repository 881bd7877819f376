#include "hooks/direct.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <string.h>

#include "base/detours.h"
#include "base/elf.h"
#include "base/next.h"
#include "hooks/track.h"
#include "space/size_classes.h"

void mw_direct_hooks_for_next(void)
{
    static const char *const names[] = {"free",     "realloc", "munmap",         "mremap",
                                        "malloc",   "calloc",  "posix_memalign", "aligned_alloc",
                                        "memalign", "valloc",  "mmap",           "mmap64"};
    struct mw_detour detours[MW_COUNT(names)];

    /* The hook on mmap64 calls the next mmap, so it may replace only an mmap64 that is that
     * function. */
    for (size_t i = 0; i < MW_COUNT(names); i++)
        detours[i] = (struct mw_detour){
            names[i], mw_find_definition(names[i], true),
            (uintptr_t)dlsym(RTLD_NEXT, strcmp(names[i], "mmap64") ? names[i] : "mmap")};
    mw_detours_set_definitions(detours, MW_COUNT(detours));
}

static struct mw_next glibc;

static void glibc_free(void *block)
{
    mw_track_free(block);
    glibc.free(block);
}

static void *glibc_realloc(void *block, size_t size)
{
    return mw_track_realloc(glibc.realloc, block, size, MW_CALLER);
}

static void *glibc_malloc(size_t size)
{
    return mw_enter() ? mw_track(glibc.malloc(size), size, MW_CALLER) : glibc.malloc(size);
}

static void *glibc_calloc(size_t count, size_t size)
{
    return mw_enter() ? mw_track(glibc.calloc(count, size), count * size, MW_CALLER)
                      : glibc.calloc(count, size);
}

static void *glibc_memalign(size_t alignment, size_t size)
{
    return mw_enter() ? mw_track(glibc.memalign(alignment, size), size, MW_CALLER)
                      : glibc.memalign(alignment, size);
}

static void *glibc_aligned_alloc(size_t alignment, size_t size)
{
    return mw_enter() ? mw_track(glibc.aligned_alloc(alignment, size), size, MW_CALLER)
                      : glibc.aligned_alloc(alignment, size);
}

static int glibc_posix_memalign(void **block, size_t alignment, size_t size)
{
    bool entered = mw_enter();
    int error = glibc.posix_memalign(block, alignment, size);

    if (entered)
        mw_track(error ? NULL : *block, size, MW_CALLER);
    return error;
}

#define EACH_GLIBC_FUNCTION(X)                                                                     \
    X(free) X(realloc) X(malloc) X(calloc) X(memalign) X(aligned_alloc) X(posix_memalign)

/* The entry points that are not tracked. None takes more than four integers or pointers. */
/* clang-format off */
#define EACH_PRIVATE_FUNCTION(X)                                                                   \
    X(__libc_malloc) X(__libc_calloc) X(__libc_realloc) X(__libc_free)                             \
    X(mallocx) X(rallocx) X(dallocx) X(sdallocx)                                                   \
    X(tc_malloc) X(tc_calloc) X(tc_realloc) X(tc_memalign) X(tc_free) X(tc_free_sized)             \
    X(mi_malloc) X(mi_calloc) X(mi_zalloc) X(mi_realloc) X(mi_malloc_aligned) X(mi_heap_malloc)    \
    X(mi_free)
/* clang-format on */

typedef void *any_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t);

#define DEFINE_WATCH(name)                                                                         \
    static any_function *real_##name;                                                              \
    static void *watch_##name(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d)                  \
    {                                                                                              \
        static _Atomic bool was_called;                                                            \
        if (MW_UNLIKELY(!MW_LOAD(was_called)) && !atomic_exchange(&was_called, true))              \
            mw_note_bypass(#name);                                                                 \
        return real_##name(a, b, c, d);                                                            \
    }
EACH_PRIVATE_FUNCTION(DEFINE_WATCH)

enum { MAX_DETOURS = 32 };

static struct mw_detour detours[MAX_DETOURS];
static size_t detour_count;

/* Returns the library's own function, or NULL if it has none. */
static void *add(const struct dl_phdr_info *library, const char *name, void *hook)
{
    uintptr_t function = mw_elf_definition(library, name);

    MW_ASSERT(detour_count < MAX_DETOURS);
    if (function)
        detours[detour_count++] = (struct mw_detour){name, (uintptr_t)hook, function};
    return (void *)function;
}

#define ADD_GLIBC_HOOK(name) glibc.name = add(&libc, #name, glibc_##name);
#define ADD_WATCH(name) real_##name = add(&allocator, #name, watch_##name);

/* The allocator's calls to itself are part of a tracked call, so they must not be watched. */
static void bind_to_itself(uintptr_t *word, const char *name, void *allocator)
{
    for (const struct mw_detour *detour = detours; detour < detours + detour_count; detour++) {
        bool is_unbound_or_watched =
            *word == detour->hook || mw_is_allocator_address((const void *)*word);

        if (is_unbound_or_watched && mw_is_allocator_address((const void *)detour->target) &&
            strcmp(name, detour->name) == 0)
            mw_elf_overwrite(allocator, word, *word, detour->target);
    }
}

/* An unknown allocator may be a wrapper around glibc's, whose blocks would then be tracked twice.
 */
void mw_direct_hooks_set(void)
{
    struct dl_phdr_info allocator = mw_elf_find((const void *)mw_allocator_range().start);
    struct dl_phdr_info libc = mw_elf_find((const void *)gnu_get_libc_version());

    if (!allocator.dlpi_name || mw_allocator_in(allocator.dlpi_name) == MW_OTHER_ALLOCATOR)
        return;
    if (detour_count == 0) {
        if (!mw_allocator_is_glibc()) {
            EACH_GLIBC_FUNCTION(ADD_GLIBC_HOOK)
        }
        EACH_PRIVATE_FUNCTION(ADD_WATCH)
    }
    mw_detours_set(detours, detour_count);
    mw_elf_each_binding(&allocator, bind_to_itself, &allocator);
}

void mw_direct_hooks_remove(void)
{
    if (detour_count > 0)
        mw_detours_remove(detours, detour_count);
}
