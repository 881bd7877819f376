/*
 * The state of Ruby's VM, and what the calling thread may safely read of it. Unless its comment
 * says otherwise, a function may be called inside malloc, from any thread.
 */
#pragma once

#include "vm/layout.h"

enum mw_vm_phase {
    MW_VM_ABSENT,  /* not a Ruby */
    MW_VM_FOREIGN, /* a Ruby of another version than this build's, or one that cannot boot it */
    MW_VM_STARTING,
    MW_VM_BOOT_QUEUED,
    MW_VM_FAST,     /* lines come from reading its frames */
    MW_VM_PORTABLE, /* lines come from its public functions */
    MW_VM_ENDED,
};

/* What a hook on the GC last told. While one tells, malloc need not call Ruby to know of the GC. */
enum mw_gc_news { MW_GC_UNTOLD, MW_GC_IDLE, MW_GC_BUSY };

/* Before 3.4, a GC can start inside a hook on new objects, where no other hook runs. */
enum { MW_GC_IS_ALWAYS_TOLD = MW_RUBY_VERSION >= 304 };

struct mw_vm {
    _Atomic enum mw_vm_phase phase;
    _Atomic uint32_t generation; /* the newest GC count that any thread has read */
    _Atomic enum mw_gc_news gc_news;
    struct mw_thread_slots slots;
    void (*job)(void *unused); /* mwrap's one postponed job; NULL until the constructor has run */
    _Atomic bool wants_job_after_gc;
    _Atomic bool job_has_chores; /* more to do than a toss for the sampling of objects */
};

MW_SHARED struct mw_vm mw_vm;

/* Ruby is done with this native thread, and its thread-local pointers may dangle. */
MW_SHARED MW_THREAD_LOCAL bool mw_vm_thread_ended;

size_t rb_gc_count(void) __attribute__((weak));
int rb_during_gc(void) __attribute__((weak));

/* The ELF object that holds the interpreter: libruby, or else the ruby program itself. */
struct mw_interpreter {
    const char *path; /* empty for the program */
    const char *version;
    struct mw_range extent;
    const void *const *thread_locals; /* the calling thread's */
    size_t thread_local_words;
    bool is_the_program; /* built without --enable-shared */
};

/* All zero when the process has no Ruby. It takes the loader's lock. */
struct mw_interpreter mw_interpreter_find(void);

/* These are shared for the functions below, and so that snapshot/anchor.h can list them. */
MW_SHARED struct mw_interpreter mw_found_interpreter;
MW_SHARED _Atomic bool mw_saw_other_ractors;

/* The same, as it was found at start. It takes no lock. */
static inline const struct mw_interpreter *mw_vm_interpreter(void)
{
    return &mw_found_interpreter;
}

void mw_vm_init(void);

/* Has Ruby run mw_vm.job at its next safe point. The second leaves `job_has_chores` alone. */
void mw_vm_queue_job(void);
void mw_vm_queue_toss(void);

/* While the phase is MW_VM_STARTING: queues the job for the first time, once Ruby can run it. */
void mw_vm_boot_when_ready(void);

/* At boot, in the main Ractor, outside malloc. */
void mw_vm_mark_main_ractor(void);

/* The object is never collected or moved. With the GVL, outside malloc. */
void mw_vm_keep_object(uintptr_t object);

/* Ends all access to the VM, and waits for the threads that hold it. Not inside malloc. */
void mw_vm_end(void);

/*
 * Ruby is not torn down between these two calls. mw_vm_hold returns false if Ruby is not running.
 */
bool mw_vm_hold(void);
void mw_vm_release(void);

/* For a copy of the process, with the GVL: no TracePoint or profiler's hook will run any more. */
void mw_vm_remove_all_hooks(void);

void mw_vm_look_for_ractor(void);
static inline bool mw_vm_has_other_ractors(void)
{
    return MW_LOAD(mw_saw_other_ractors);
}

/* On a Ruby thread only. */
bool mw_vm_is_main_ractor(void);
bool mw_vm_owns_code(const void *address);
void mw_vm_expect_threads(void);

MW_INLINE bool mw_vm_is_running(void)
{
    enum mw_vm_phase phase = MW_LOAD(mw_vm.phase);
    return phase == MW_VM_FAST || phase == MW_VM_PORTABLE;
}

/*
 * The running fiber, if this is a live Ruby thread and the fast path is on. Its frames may be read
 * without the GVL, since only this thread changes them; the objects that they point to may not.
 */
MW_INLINE const struct mw_context *mw_vm_context(void)
{
    if (MW_UNLIKELY(MW_ACQUIRE(mw_vm.phase) != MW_VM_FAST || mw_vm_thread_ended ||
                    !mw_read_thread_slot(mw_vm.slots.thread)))
        return NULL;

    const struct mw_context *context = mw_read_thread_slot(mw_vm.slots.context);
    return MW_LIKELY(context && context->frame) ? context : NULL;
}

enum mw_vm_access {
    MW_VM_NO_ACCESS,      /* not a live Ruby thread */
    MW_VM_COLLECTING,     /* this thread is running the GC, whose own blocks belong to no line */
    MW_VM_LIMITED_ACCESS, /* without the GVL, or beside a Ractor's GC: objects may be moving */
    MW_VM_FULL_ACCESS,
};

/* Takes the result of mw_vm_context. Unless it returns MW_VM_NO_ACCESS, call mw_vm_end_access. */
enum mw_vm_access mw_vm_begin_access(const struct mw_context *context);
void mw_vm_end_access(const struct mw_context *context);

/*
 * True if no other thread exists that could move an object, so that they are safe to read without
 * the GVL.
 */
bool mw_vm_objects_cannot_move(void);

/* On a Ruby thread: whether the GC that Ruby tells it of is surely the main Ractor's. */
bool mw_vm_sees_main_gc(void);

/* With the GVL. Tell at each entry to the GC, start and exit, and MW_GC_UNTOLD when that ends. */
void mw_vm_tell_of_gc(enum mw_gc_news news);

/* On a Ruby thread. */
MW_INLINE bool mw_vm_during_gc(void)
{
    return MW_UNLIKELY(MW_LOAD(mw_vm.gc_news) != MW_GC_IDLE) && rb_during_gc();
}

void mw_vm_publish_generation(uint32_t generation);
uint32_t mw_vm_generation_portably(void);

/*
 * Reads the GC count from Ruby. Only for a live Ruby thread, or under mw_vm_hold: any other could
 * race with the VM's teardown.
 */
MW_INLINE uint32_t mw_vm_ask_generation(void)
{
    uint32_t generation = (uint32_t)rb_gc_count();

    if (MW_UNLIKELY(generation != MW_LOAD(mw_vm.generation)))
        mw_vm_publish_generation(generation);
    return generation;
}

/* The same, but without a call while a hook tells of the GC. */
MW_INLINE uint32_t mw_vm_known_generation(void)
{
    return MW_LIKELY(MW_LOAD(mw_vm.gc_news)) ? MW_LOAD(mw_vm.generation) : mw_vm_ask_generation();
}

/* The GC count, or the last one that a Ruby thread saw. For any thread. */
MW_INLINE uint32_t mw_vm_generation(void)
{
    if (MW_LIKELY(MW_LOAD(mw_vm.gc_news)))
        return MW_LOAD(mw_vm.generation);
    if (MW_LIKELY(mw_vm_context()))
        return mw_vm_ask_generation();
    if (MW_UNLIKELY(MW_LOAD(mw_vm.phase) == MW_VM_PORTABLE))
        return mw_vm_generation_portably();
    return MW_LOAD(mw_vm.generation);
}
