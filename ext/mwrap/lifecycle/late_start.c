#include "lifecycle/late_start.h"

#include <dlfcn.h>
#include <sys/auxv.h>

#include "base/clock.h"
#include "base/detours.h"
#include "base/next.h"
#include "base/procfs.h"
#include "base/settings.h"
#include "control/server.h"
#include "hooks/direct.h"
#include "hooks/enter.h"
#include "hooks/gc_roots.h"
#include "hooks/gvl.h"
#include "hooks/operators.h"
#include "hooks/threads.h"
#include "ledger/balance.h"
#include "ledger/ledger.h"
#include "ledger/loads.h"
#include "ledger/registrations.h"
#include "ledger/tally.h"
#include "lifecycle/boot.h"
#include "locate/locate.h"
#include "objects/sampler.h"
#include "snapshot/archive.h"
#include "vm/preexisting_threads.h"
#include "vm/vm.h"

enum { MAX_DETOURS = 40 };

struct detours {
    struct mw_detour all[MAX_DETOURS];
    size_t count;
};

/*
 * The hooks on frees are set first and removed last, so that no block is recorded whose free could
 * be missed.
 */
static struct detours releases;
static struct detours allocations;

static void add(struct detours *detours, const char *name, uintptr_t hook)
{
    struct mw_detour *detour = &detours->all[detours->count++];
    uintptr_t target = mw_find_definition(name, false);

    /*
     * If an earlier detour could not be removed, the symbol still leads to the hook. Keep the old
     * target, or the hook would call itself.
     */
    *detour = (struct mw_detour){name, hook, target == hook ? detour->target : target};
}

static void add_exported(struct detours *detours, const char *const *names)
{
    for (; *names; names++)
        add(detours, *names, mw_find_definition(*names, true));
}

static void add_optional(struct detours *detours, struct mw_optional_hooks hooks)
{
    for (struct mw_optional_hook *hook = hooks.all; hook < hooks.all + hooks.count; hook++) {
        add(detours, hook->name, (uintptr_t)hook->hook);
        if (detours->all[detours->count - 1].target)
            MW_PUBLISH(hook->next, (void *)detours->all[detours->count - 1].target);
    }
}

static void list_detours(void)
{
    releases.count = allocations.count = 0;
    add_exported(&releases, (const char *[]){"free", "free_sized", "free_aligned_sized", "realloc",
                                             "reallocarray", "munmap", "mremap", "dlclose", NULL});
    add_optional(&releases, mw_delete_hooks());
    add_exported(&allocations,
                 (const char *[]){"malloc", "calloc", "posix_memalign", "aligned_alloc", "memalign",
                                  "valloc", "pvalloc", "mmap", "mmap64", "pthread_create", NULL});
    add_optional(&allocations, mw_new_hooks());
    add_optional(&allocations, mw_gvl_hooks());
    add_optional(&allocations, mw_gc_root_hooks());
    add_optional(&allocations, mw_thread_exit_hooks());
}

static void remove_detours(void)
{
    mw_direct_hooks_remove();
    mw_detours_remove(allocations.all, allocations.count);
    mw_detours_remove(releases.all, releases.count);
}

static void *others_definition(const char *name)
{
    return (void *)mw_find_definition(name, false);
}

static void *own_definition(const char *name)
{
    return (void *)mw_find_definition(name, true);
}

static const char *prepare_once(void)
{
    if (mw_is_tracking())
        return NULL;
    if (mw_settings.preloaded || !mw_is_own_address(dlsym(RTLD_DEFAULT, "Init_mwrap")))
        return "mwrap.so is preloaded, but cannot track. Run `mwrap doctor`";
    mw_next_resolve_with(others_definition, own_definition);
    if (mw_range_has(mw_allocator_range(), getauxval(AT_ENTRY)))
        return "this Ruby has its own malloc built in. Use a build that links it dynamically";
    if (!mw_start_late())
        return "there was no memory for the ledger. Raise `ulimit -v`";
    /* This thread will boot. A hook must not queue the job for that, which any Ractor may run. */
    if (mw_vm.phase == MW_VM_STARTING)
        mw_vm.phase = MW_VM_BOOT_QUEUED;
    mw_vm_expect_threads();
    return NULL;
}

static const char *apply_options(const char *text)
{
    static struct mw_options options;
    bool is_first = !mw_settings.started;

    mw_options_parse(&options, text, NULL, NULL);
    /* The interval cannot change: other threads are already counting down from the old one. */
    if (!is_first && options.sample != mw_settings.options.sample)
        return "sampling stays as it was when tracking first started in this process";
    mw_settings.options = options;
    mw_settings.started = MW_MAX(mw_unix_milliseconds(), mw_settings.started + 1);
    mw_settings.rss_at_start = mw_proc_rss();
    mw_settings.dump_file = mw_file_identity((int)options.dump_fd);
    mw_settings_note_place();
    if (is_first) {
        mw_configure_ledger();
        mw_follow_forks();
    }
    mw_locate_configure(&options);
    mw_boot_prepare();
    return NULL;
}

const char *mw_late_start(const char *options)
{
    const char *problem = mw_is_recording() ? "it is on already" : prepare_once();

    if (!problem)
        problem = apply_options(options);
    if (problem)
        return problem;

    uint8_t state = mw_suspend_hooks();
    list_detours();

    bool is_set = mw_detours_set(releases.all, releases.count);
    /*
     * Not earlier: a library that saved a hook's address has gone on adding blocks while their
     * frees were not seen.
     */
    mw_ledger_forget_blocks();
    mw_balance_forget_mappings();
    mw_tally_reset();
    mw_runs_forget_ended();
    mw_loads_forget();
    mw_registrations_forget();
    is_set = is_set && mw_detours_set(allocations.all, allocations.count);
    if (is_set)
        mw_direct_hooks_set();
    else
        remove_detours();
    mw_resume_hooks(state);
    if (!is_set)
        return "the system does not let the libraries' tables be changed. Use the mwrap command";
    mw_tracking.is_paused = false;
    mw_thread_is_ready();
    mw_thread_confirm_alive();
    mw_boot();
    mw_boot_watch_objects();
    mw_boot_start_threads();
    return NULL;
}

void mw_late_stop(void)
{
    if (mw_settings.preloaded || !mw_is_recording())
        return;
    mw_archive_write_last();
    mw_tracking.is_paused = true;
    mw_sampler_stop();

    uint8_t state = mw_suspend_hooks();
    remove_detours();
    mw_control_stop();
    mw_resume_hooks(state);
}
