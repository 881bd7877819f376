#include "vm/vm.h"

#include <stdlib.h>
#include <time.h>

#include "base/descriptor.h"
#include "base/elf.h"
#include "vm/ruby_api.h"

struct mw_vm mw_vm;
MW_THREAD_LOCAL bool mw_vm_thread_ended;

struct mw_interpreter mw_found_interpreter;
static _Atomic bool has_other_threads;
_Atomic bool mw_saw_other_ractors;
static rb_ractor_local_key_t main_ractor_key;
static const char *booting_thread;

/* Ruby's own function, found before mwrap's hook takes its name. */
static void (*register_mark_object)(uintptr_t object);

/* How many threads are between mw_vm_hold and mw_vm_release. Ruby's teardown waits for them. */
static _Atomic unsigned holders;

struct mw_interpreter mw_interpreter_find(void)
{
    struct dl_phdr_info object = mw_elf_find(mw_has_ruby() ? (const void *)rb_gc_count : NULL);
    if (!object.dlpi_name)
        return (struct mw_interpreter){0};

    struct mw_interpreter found = {object.dlpi_name, ruby_version, mw_elf_extent(&object),
                                   .is_the_program = !object.dlpi_name[0]};
    for (unsigned i = 0; i < object.dlpi_phnum; i++) {
        if (object.dlpi_phdr[i].p_type == PT_TLS && object.dlpi_tls_data) {
            found.thread_locals = object.dlpi_tls_data;
            found.thread_local_words = object.dlpi_phdr[i].p_memsz / sizeof(void *);
        }
    }
    return found;
}

void mw_vm_init(void)
{
    if (!mw_has_ruby())
        return;
    mw_host_keeps_standard_descriptors = true;
    if (ruby_api_version[0] * 100 + ruby_api_version[1] != MW_RUBY_VERSION) {
        mw_vm.phase = MW_VM_FOREIGN;
        return;
    }
    mw_found_interpreter = mw_interpreter_find();

    struct dl_phdr_info object = mw_elf_find(rb_gc_count);
    register_mark_object = (void *)mw_elf_definition(&object, "rb_gc_register_mark_object");
    mw_vm.phase =
        register_mark_object && &rb_argv0 && ruby_thread_has_gvl_p ? MW_VM_STARTING : MW_VM_FOREIGN;
}

void mw_vm_queue_toss(void)
{
#ifdef HAVE_RB_POSTPONED_JOB_PREREGISTER
    rb_postponed_job_handle_t job = rb_postponed_job_preregister(0, mw_vm.job, NULL);
    if (job != POSTPONED_JOB_HANDLE_INVALID)
        rb_postponed_job_trigger(job);
#else
    rb_postponed_job_register_one(0, mw_vm.job, NULL);
#endif
}

void mw_vm_queue_job(void)
{
    mw_vm.job_has_chores = true;
    mw_vm_queue_toss();
}

/* Ruby sets rb_argv0 once the VM is initialised, and before it reads the script. */
void mw_vm_boot_when_ready(void)
{
    if (!mw_vm.job || !rb_argv0 || !ruby_thread_has_gvl_p())
        return;
    mw_vm.phase = MW_VM_BOOT_QUEUED;
    mw_vm_queue_job();
}

void mw_vm_mark_main_ractor(void)
{
    main_ractor_key = rb_ractor_local_storage_ptr_newkey(NULL);
    rb_ractor_local_storage_ptr_set(main_ractor_key, &main_ractor_key);
    booting_thread = mw_thread_pointer();
}

void mw_vm_end(void)
{
    /*
     * The wait is bounded, because after a fork the count may include a thread that no longer
     * exists.
     */
    enum { SLEEPS = 100, SLEEP_NANOSECONDS = 1000000 };

    mw_vm.phase = MW_VM_ENDED;
    for (unsigned i = 0; i < SLEEPS && holders > 0; i++)
        nanosleep(&(struct timespec){.tv_nsec = SLEEP_NANOSECONDS}, NULL);
}

void mw_vm_keep_object(uintptr_t object)
{
    register_mark_object(object);
}

bool mw_vm_is_main_ractor(void)
{
    return rb_ractor_local_storage_ptr(main_ractor_key) != NULL;
}

bool mw_vm_owns_code(const void *address)
{
    return mw_range_has(mw_found_interpreter.extent, (uintptr_t)address);
}

void mw_vm_expect_threads(void)
{
    has_other_threads = true;
}

bool mw_vm_objects_cannot_move(void)
{
    return !has_other_threads && !rb_during_gc();
}

bool mw_vm_hold(void)
{
    holders++;

    enum mw_vm_phase phase = mw_vm.phase;
    if (phase == MW_VM_FAST || phase == MW_VM_PORTABLE)
        return true;
    holders--;
    return false;
}

void mw_vm_release(void)
{
    MW_ASSERT(holders > 0);
    holders--;
}

static bool begin_portable_access(void)
{
    return MW_LOAD(mw_vm.phase) == MW_VM_PORTABLE && !mw_vm_thread_ended &&
           ruby_native_thread_p() && mw_vm_hold();
}

enum mw_vm_access mw_vm_begin_access(const struct mw_context *context)
{
    if (!context && !begin_portable_access())
        return MW_VM_NO_ACCESS;
    if (!ruby_thread_has_gvl_p())
        return MW_VM_LIMITED_ACCESS;
    if (!MW_LOAD(mw_saw_other_ractors) && !mw_vm_is_main_ractor()) {
        mw_saw_other_ractors = true;
        mw_vm.gc_news = MW_GC_UNTOLD;
    }
    if (!rb_during_gc())
        return MW_VM_FULL_ACCESS;
    /*
     * Other Ractors keep running while one sweeps, and rb_during_gc does not say which one that is.
     */
    return MW_LOAD(mw_saw_other_ractors) ? MW_VM_LIMITED_ACCESS : MW_VM_COLLECTING;
}

void mw_vm_end_access(const struct mw_context *context)
{
    if (!context)
        mw_vm_release();
}

void mw_vm_look_for_ractor(void)
{
    const struct mw_context *context = mw_vm_context();

    if (mw_vm_begin_access(context) != MW_VM_NO_ACCESS)
        mw_vm_end_access(context);
}

/*
 * The published generation only goes forward, or a block could seem to be freed before it was made.
 */
MW_COLD void mw_vm_publish_generation(uint32_t generation)
{
    uint32_t published = MW_LOAD(mw_vm.generation);

    /* Unless the hook is the caller, it has missed a GC, and is not trusted until it next tells. */
    MW_STORE(mw_vm.gc_news, MW_GC_UNTOLD);
    while ((int32_t)(generation - published) > 0 &&
           !atomic_compare_exchange_weak(&mw_vm.generation, &published, generation))
        continue;
    if (MW_LOAD(mw_vm.wants_job_after_gc))
        mw_vm_queue_job();
}

void mw_vm_tell_of_gc(enum mw_gc_news news)
{
    if (!MW_GC_IS_ALWAYS_TOLD)
        return;
    if (news != MW_GC_UNTOLD)
        mw_vm_ask_generation();
    MW_STORE(mw_vm.gc_news, news);
}

/* Ruby 4.1 counts each Ractor's GCs apart. Generations are those of the main one. */
bool mw_vm_sees_main_gc(void)
{
    return MW_RUBY_IS_KNOWN || !MW_LOAD(mw_saw_other_ractors) ||
           mw_thread_pointer() == booting_thread;
}

uint32_t mw_vm_generation_portably(void)
{
    if (mw_vm_sees_main_gc() && begin_portable_access()) {
        mw_vm_ask_generation();
        mw_vm_end_access(NULL);
    }
    return MW_LOAD(mw_vm.generation);
}

#if MW_RUBY_VERSION >= 302
#pragma weak rb_internal_thread_add_event_hook

/* Ruby removes a hook only by its handle. A new hook, for no event, goes first, so the list can be
 * cut after it. */
static void remove_gvl_hooks(void)
{
    struct mw_gvl_hook *first = (void *)rb_internal_thread_add_event_hook((void *)abort, 0, &mw_vm);

    if (first && first->callback == (void *)abort && first->data == &mw_vm)
        first->next = NULL;
}
#else
static void remove_gvl_hooks(void)
{
}
#endif

void mw_vm_remove_all_hooks(void)
{
    mw_vm_tell_of_gc(MW_GC_UNTOLD);
    /* NULL matches every function. */
    rb_remove_event_hook(NULL);
    rb_thread_remove_event_hook(rb_thread_current(), NULL);
    remove_gvl_hooks();
}
