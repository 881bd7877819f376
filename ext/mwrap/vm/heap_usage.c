#include "vm/heap_usage.h"

#include <string.h>

#include "base/guard.h"
#include "base/memory.h"
#include "vm/features.h"
#include "vm/ruby_api.h"
#include "vm/vm.h"

enum { INDEX_BITS = 17, MAX_FILES = 100000 };

struct walk {
    struct mw_heap_usage *heap;
    /* A hash table from a path to its index in `files`; index 0 is for code with no path. */
    uint32_t *index;
    signed char is_iseq[MW_IMEMO_KINDS]; /* 0 until Ruby is asked */
};

static _Atomic(struct mw_heap_usage *) pending;

static void add_file(struct mw_heap_usage *heap, VALUE path, const char *text, size_t length)
{
    struct mw_code_file file = {path, heap->paths.length};

    mw_buffer_add(&heap->paths, text, strnlen(text, length));
    mw_buffer_add(&heap->paths, "", 1);
    mw_buffer_add(&heap->files, &file, sizeof(file));
}

static uint32_t place_of(const struct walk *walk, VALUE path)
{
    struct mw_buffer *files = &walk->heap->files;
    size_t count = files->length / sizeof(struct mw_code_file);
    size_t slot = mw_hash_word(0, path) >> (64 - INDEX_BITS);

    for (; walk->index[slot]; slot = (slot + 1) % (1 << INDEX_BITS)) {
        if (((struct mw_code_file *)files->bytes)[walk->index[slot]].key == path)
            return walk->index[slot];
    }
    if (count > MAX_FILES || !RB_TYPE_P(path, RUBY_T_STRING))
        return 0;

    uint8_t state = mw_suspend_hooks();
    add_file(walk->heap, path, RSTRING_PTR(path), (size_t)RSTRING_LEN(path));
    mw_resume_hooks(state);
    return walk->index[slot] = files->failed ? 0 : (uint32_t)count;
}

/*
 * A failed load leaves an iseq on which rb_iseq_path would crash. One that has code always has a
 * path.
 */
static void add_iseq(const struct walk *walk, const struct mw_iseq *iseq)
{
    bool has_path = MW_LOAD(mw_vm.phase) == MW_VM_FAST && iseq->body && iseq->body->code;
    uint32_t place = has_path ? place_of(walk, rb_iseq_path(iseq)) : 0;
    struct mw_code_file *file = (struct mw_code_file *)walk->heap->files.bytes + place;

    file->count++;
    file->bytes += rb_obj_memsize_of((VALUE)iseq);
}

/* The kinds' numbers are private, so Ruby is asked for each kind's name. */
static bool is_iseq(struct walk *walk, VALUE object)
{
    int kind = mw_imemo_kind(object);

    if (kind >= 0 && !walk->is_iseq[kind])
        walk->is_iseq[kind] = strcmp(rb_imemo_name(kind), "iseq") == 0 ? 1 : -1;
    return kind >= 0 && walk->is_iseq[kind] > 0;
}

static int add_page(void *start, void *end, size_t slot_size, void *argument)
{
    struct walk *walk = argument;

    for (const char *slot = start; slot < (char *)end; slot += slot_size) {
        walk->heap->used_slot_bytes += mw_heap_slot_is_free(slot) ? 0 : slot_size;
        if (is_iseq(walk, (VALUE)slot))
            add_iseq(walk, (const struct mw_iseq *)slot);
    }
    return 0;
}

static VALUE walk_heap(VALUE walk)
{
    rb_objspace_each_objects(add_page, (void *)walk);
    return Qnil;
}

static bool may_walk(void)
{
    mw_vm_look_for_ractor();
    return mw_vm_is_running() && !mw_vm_has_other_ractors() && !mw_why_off(MW_FEATURE_HEAP);
}

struct mw_heap_usage *mw_heap_usage_measure(void)
{
    if (!may_walk())
        return NULL;

    uint8_t state = mw_suspend_hooks();
    struct mw_buffer index = {0};
    struct walk walk = {mw_memory_map(sizeof(struct mw_heap_usage)),
                        (uint32_t *)mw_buffer_reserve(&index, sizeof(uint32_t) << INDEX_BITS)};
    int raised = 0;

    if (walk.heap)
        add_file(walk.heap, Qnil, "", 0);
    mw_resume_hooks(state);
    if (walk.heap && walk.index && !walk.heap->files.failed)
        rb_protect(walk_heap, (VALUE)&walk, &raised);
    if (raised)
        rb_set_errinfo(Qnil);
    state = mw_suspend_hooks();
    if (walk.heap &&
        (raised || index.failed || walk.heap->files.failed || walk.heap->paths.failed)) {
        mw_heap_usage_release(walk.heap);
        walk.heap = NULL;
    }
    mw_buffer_release(&index);
    mw_resume_hooks(state);
    return walk.heap;
}

void mw_heap_usage_measure_for_next_snapshot(void)
{
    struct mw_heap_usage *older = atomic_exchange(&pending, mw_heap_usage_measure());
    uint8_t state = mw_suspend_hooks();

    mw_heap_usage_release(older);
    mw_resume_hooks(state);
}

struct mw_heap_usage *mw_heap_usage_take_pending(void)
{
    return atomic_exchange(&pending, NULL);
}

void mw_heap_usage_release(struct mw_heap_usage *heap)
{
    if (!heap)
        return;
    mw_buffer_release(&heap->files);
    mw_buffer_release(&heap->paths);
    mw_memory_unmap(heap, sizeof(*heap));
}
