#include "locate/locate.h"

#include <sys/prctl.h>

#include "base/guard.h"
#include "ledger/pages.h"
#include "locate/native.h"
#include "locate/unwind.h"
#include "vm/portable.h"
#include "vm/preexisting_threads.h"

enum { STACK_FOR_RUBY_STACKS = 4096, STACK_FOR_UNWINDER = 16384 };

MW_THREAD_LOCAL struct mw_position mw_noted_position;
struct mw_depths mw_depths;
_Atomic uint64_t mw_stacks_left_out;

static _Atomic unsigned open_checks;
static unsigned depth_outside_checks;

struct answer {
    struct mw_position position;
    struct mw_scope scope;
    bool is_ruby_thread;
};

/*
 * True once after each new heap page. The allocation that follows a new page is Ruby's record of
 * that page.
 */
static bool heap_has_new_page(void)
{
    static _Atomic uint64_t pages_seen;
    struct mw_page_stats stats = mw_page_stats();
    uint64_t pages = stats.live + stats.lifespans.count;

    return pages != MW_LOAD(pages_seen) && atomic_exchange(&pages_seen, pages) != pages;
}

void mw_locate_configure(const struct mw_options *options)
{
    unsigned lines = options->stack ? options->stack : options->sample ? MW_MAX_STACK : 1;
    /* A native stack is joined to the C method that the line called, so that must be kept too. */
    bool walks_stacks = lines > 1 || options->native;

    mw_pc_caches_init(walks_stacks);
    mw_depths = (struct mw_depths){walks_stacks ? lines : 0, options->native};
}

void mw_locate_begin_check(void)
{
    if (open_checks++ > 0)
        return;
    depth_outside_checks = mw_depths.ruby;
    mw_pc_caches_init(true);
    mw_depths.ruby = MW_MAX_STACK;
}

void mw_locate_end_check(void)
{
    if (--open_checks == 0)
        mw_depths.ruby = depth_outside_checks;
}

/*
 * For work that needs more stack than the hook has probed. The thread is not busy meanwhile, so
 * that an overflow does not leave it busy for ever.
 */
static void probe_stack_down_to(size_t needed)
{
    mw_resume_hooks(MW_THREAD_READY);
    mw_probe_stack_to(needed);
    mw_suspend_hooks();
}

static struct mw_position ask_with_full_access(const struct mw_context *context)
{
    struct mw_position position = {0};
    unsigned lines = mw_depths.ruby;

    /*
     * An exception from a callback skips the code that clears the noted position, so clear it here.
     */
    if (context)
        mw_noted_position = position;
    if (lines) {
        probe_stack_down_to(STACK_FOR_RUBY_STACKS);
        position = context ? mw_stack_walk(context, lines) : mw_portable_stack(lines);
    }
    if (position.site == MW_SITE_NONE)
        position.site = context ? mw_line_resolve(context) : mw_portable_line();
    return position;
}

static struct mw_position ask_with_limited_access(const struct mw_context *context)
{
    if (!context || mw_noted_position.node)
        return mw_noted_position;

    uint32_t site =
        mw_vm_objects_cannot_move() ? mw_line_resolve(context) : mw_line_cached(context);
    return site != MW_SITE_NONE ? (struct mw_position){site, 0} : mw_noted_position;
}

static struct answer ask_ruby(void)
{
    const struct mw_context *context = mw_vm_context();
    enum mw_vm_access access = mw_vm_begin_access(context);
    struct answer answer = {.is_ruby_thread = access != MW_VM_NO_ACCESS};

    if (access == MW_VM_NO_ACCESS)
        return answer;
    answer.scope = access == MW_VM_FULL_ACCESS ? mw_scope_ask(context) : mw_scope_recall(context);
    if (!answer.scope.quiet && access == MW_VM_FULL_ACCESS)
        answer.position = ask_with_full_access(context);
    else if (!answer.scope.quiet && access == MW_VM_LIMITED_ACCESS)
        answer.position = ask_with_limited_access(context);
    mw_vm_end_access(context);
    return answer;
}

struct mw_position mw_locate_before_release(void)
{
    return ask_ruby().position;
}

/* Read on each call, because a thread often names itself after its first allocations. */
static uint32_t thread_name(void)
{
    char name[16] = "";

    prctl(PR_GET_NAME, name);
    return mw_name_number(&mw_labels, name, strlen(name));
}

static uint32_t add_detail(const struct answer *answer, bool has_line, const void *caller)
{
    struct mw_detail detail = {answer->position.site, answer->position.node, 0, answer->scope.tag};
    bool is_whole = detail.ruby || !mw_depths.ruby || !has_line;

    if (mw_depths.native && mw_vm_is_running()) {
        if (answer->is_ruby_thread)
            probe_stack_down_to(STACK_FOR_UNWINDER);
        else
            detail.thread = thread_name();
        detail.native = mw_native_stack(caller, mw_depths.native);
        is_whole &= detail.native != 0;
    }

    uint32_t site =
        detail.ruby || detail.native || detail.tag ? mw_site_for_detail(detail) : detail.place;
    if (site == MW_SITE_NONE || !is_whole)
        mw_stacks_left_out++;
    return site != MW_SITE_NONE ? site : detail.place;
}

MW_NOINLINE struct mw_origin mw_locate_slowly(const void *caller)
{
    mw_thread_confirm_if_ruby_calls(caller);

    enum mw_vm_phase phase = MW_LOAD(mw_vm.phase);
    bool may_have_line = phase == MW_VM_PORTABLE || mw_vm_context();
    struct answer answer = may_have_line ? ask_ruby() : (struct answer){0};

    /*
     * Ruby's record of a new heap page is not the fault of the line that happened to fill the last
     * page.
     */
    if (MW_UNLIKELY(MW_LOAD(open_checks)) && answer.is_ruby_thread && heap_has_new_page())
        answer.position = (struct mw_position){0};

    bool has_line = answer.position.site != MW_SITE_NONE;
    if (answer.scope.quiet)
        return (struct mw_origin){MW_SITE_NONE, 0};
    if (MW_UNLIKELY(phase == MW_VM_STARTING))
        mw_vm_boot_when_ready();
    if (!has_line)
        answer.position.site = mw_native_site(caller);

    bool has_detail = mw_depths.ruby || answer.scope.tag;
    uint32_t site = has_detail ? add_detail(&answer, has_line, caller) : answer.position.site;
    return (struct mw_origin){site, mw_vm_generation()};
}
