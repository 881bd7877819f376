#include "locate/locate.h"

#include <sys/prctl.h>

#include "base/guard.h"
#include "ledger/objects.h"
#include "locate/native.h"
#include "locate/released_calls.h"
#include "locate/unwind.h"
#include "vm/features.h"
#include "vm/portable.h"
#include "vm/preexisting_threads.h"
#include "vm/slots.h"

enum { STACK_FOR_RUBY_STACKS = 4096, STACK_FOR_UNWINDER = 16384 };

MW_THREAD_LOCAL struct mw_position mw_noted_position;
struct mw_depths mw_depths;
_Atomic uint64_t mw_stacks_left_out;

static unsigned open_checks;
static unsigned depth_outside_checks;

struct answer {
    struct mw_position position;
    struct mw_scope scope;
    bool is_ruby_thread;
};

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

MW_INLINE struct mw_position ask_with_full_access(const struct mw_context *context, unsigned lines)
{
    struct mw_position position = {0};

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

MW_INLINE struct answer ask_ruby_inline(unsigned lines)
{
    const struct mw_context *context = mw_vm_context();
    enum mw_vm_access access = mw_vm_begin_access(context);
    struct answer answer = {.is_ruby_thread = access != MW_VM_NO_ACCESS};

    if (access == MW_VM_NO_ACCESS)
        return answer;
    answer.scope = access == MW_VM_FULL_ACCESS ? mw_scope_ask(context) : mw_scope_recall(context);
    if (!answer.scope.quiet && access == MW_VM_FULL_ACCESS)
        answer.position = ask_with_full_access(context, lines);
    else if (!answer.scope.quiet && access == MW_VM_LIMITED_ACCESS)
        answer.position = ask_with_limited_access(context);
    mw_vm_end_access(context);
    return answer;
}

static MW_NOINLINE struct answer ask_ruby(unsigned lines)
{
    return ask_ruby_inline(lines);
}

struct mw_position mw_locate_before_release(bool may_be_sampled)
{
    bool wants_stack = may_be_sampled && !mw_depths.ruby &&
                       (mw_scope_recall(mw_vm_context()).lane || mw_focus_is_on());

    return ask_ruby(wants_stack ? MW_MAX_STACK : mw_depths.ruby).position;
}

/* Read on each call, because a thread often names itself after its first allocations. */
static uint32_t thread_name(void)
{
    char name[16] = "";

    prctl(PR_GET_NAME, name);
    return mw_name_number(&mw_labels, name, strlen(name));
}

static struct mw_detail detail_for(struct answer answer, const void *caller, uint32_t kind)
{
    uint32_t line = answer.position.site;

    return (struct mw_detail){line != MW_SITE_NONE ? line : mw_native_site(caller),
                              answer.position.node, .tag = answer.scope.tag, .kind = kind};
}

/* With no room for the detail, a block falls back to its place, and other memory to its kind. */
static uint32_t intern_detail(struct mw_detail detail, bool is_whole)
{
    bool is_place = !detail.ruby && !detail.native && !detail.tag && detail.kind == MW_BLOCKS;
    uint32_t site = is_place ? detail.place : mw_site_for_detail(detail);

    if (site == MW_SITE_NONE || !is_whole)
        mw_stacks_left_out++;
    if (site != MW_SITE_NONE)
        return site;
    return detail.kind == MW_BLOCKS
               ? detail.place
               : mw_site_for_detail((struct mw_detail){detail.place, .kind = detail.kind});
}

static uint32_t site_for(struct answer answer, const void *caller, uint32_t kind)
{
    struct mw_detail detail = detail_for(answer, caller, kind);
    bool is_whole = detail.ruby || !mw_depths.ruby || answer.position.site == MW_SITE_NONE;

    if (kind == MW_BLOCKS && !mw_depths.ruby)
        detail.ruby = 0;
    if (mw_depths.native && mw_vm_is_running()) {
        if (answer.is_ruby_thread)
            probe_stack_down_to(STACK_FOR_UNWINDER);
        else
            detail.thread = thread_name();
        detail.native = mw_native_stack(caller, mw_depths.native);
        is_whole &= detail.native != 0;
    }
    return intern_detail(detail, is_whole);
}

/*
 * The common case of site_for: a block with a line, and perhaps a Ruby stack and a tag. The
 * portable path finds the line apart from the stack, so there one stack may have several.
 */
MW_INLINE uint32_t site_for_block(struct answer answer, const void *caller)
{
    struct mw_position position = answer.position;
    uint32_t site = MW_SITE_NONE;

    if (MW_LIKELY(mw_vm_context() && position.site != MW_SITE_NONE && !mw_depths.native &&
                  !position.node == !MW_LOAD(mw_depths.ruby)))
        site = mw_site_for_block(position.site, position.node, answer.scope.tag);
    return MW_LIKELY(site != MW_SITE_NONE) ? site : site_for(answer, caller, MW_BLOCKS);
}

MW_INLINE struct answer ask_if_ruby(const void *caller)
{
    mw_thread_confirm_if_ruby_calls(caller);

    enum mw_vm_phase phase = MW_LOAD(mw_vm.phase);

    if (MW_UNLIKELY(phase == MW_VM_STARTING))
        mw_vm_boot_when_ready();
    return phase == MW_VM_PORTABLE || mw_vm_context() ? ask_ruby_inline(mw_depths.ruby)
                                                      : (struct answer){0};
}

MW_NOINLINE struct mw_origin mw_locate_slowly(const void *caller)
{
    struct answer answer = ask_if_ruby(caller);

    if (answer.scope.quiet)
        return (struct mw_origin){MW_SITE_NONE, 0};
    if (MW_UNLIKELY(MW_LOAD(mw_focus_ends_at)) && mw_focus_wants_stack(answer.position.site) &&
        mw_depths.ruby != MW_MAX_STACK && !mw_depths.native)
        return (struct mw_origin){mw_locate_with_stack(caller), mw_vm_generation()};
    return (struct mw_origin){site_for_block(answer, caller), mw_vm_generation()};
}

bool mw_is_ruby_itself(uint32_t site)
{
    uintptr_t address = mw_site(mw_place_of(site))->key.address;

    return address && mw_vm_owns_code((const void *)address);
}

struct mw_origin mw_locate_in_ruby_itself(const void *caller)
{
    return (struct mw_origin){mw_native_site(caller), mw_vm_generation()};
}

uint32_t mw_locate_with_stack(const void *caller)
{
    struct answer answer = ask_ruby(MW_MAX_STACK);

    return intern_detail(detail_for(answer, caller, MW_BLOCKS), true);
}

uint32_t mw_locate_mapping(const void *caller, mw_stamp *stamp)
{
    /* The line that runs as the heap grows is seldom the one that filled it. */
    if (mw_may_map_unknown_heap(caller))
        return MW_SITE_NONE;

    struct answer answer = ask_if_ruby(caller);

    if ((answer.scope.lane || (answer.is_ruby_thread && mw_focus_is_on())) &&
        mw_depths.ruby != MW_MAX_STACK)
        answer = ask_ruby(MW_MAX_STACK);
    *stamp = mw_run_stamp(answer.scope.lane);
    if (!answer.is_ruby_thread) {
        struct mw_waiter waiter = mw_released_call_find(caller);

        answer.position = waiter.position;
        answer.scope.tag = waiter.tag;
        *stamp = waiter.stamp;
    }
    return answer.scope.quiet ? MW_SITE_NONE : site_for(answer, caller, MW_MAPPINGS);
}

struct mw_origin mw_locate_object(uintptr_t object, const void *caller)
{
    mw_thread_confirm_alive();

    struct answer answer = ask_ruby(MW_MAX_STACK);

    if (answer.scope.quiet)
        return (struct mw_origin){MW_SITE_NONE, 0};

    struct mw_detail detail = detail_for(answer, caller, MW_OBJECTS + mw_slot_class(object));
    uint32_t site = intern_detail(detail, detail.ruby || answer.position.site == MW_SITE_NONE);

    mw_objects_lost += site == MW_SITE_NONE;
    return (struct mw_origin){site, mw_vm_generation()};
}
