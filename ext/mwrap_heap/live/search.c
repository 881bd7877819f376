/*
 * A breadth-first search from the roots, over the references that the GC follows. Each reference
 * has a rank. One of a worse rank is followed only when no better one is left, so that the path
 * found is the one that a programmer would look for.
 */
#include <stdlib.h>
#include <string.h>

#include "../base/tables.h"
#include "internals.h"
#include "live.h"

enum rank {
    PLAIN,
    CLOSURE,   /* to a block's captured variables */
    INTERNAL,  /* from Ruby's own roots, another thread's stack, or to an IMEMO */
    FINALIZER, /* to what looks like a list of finalizers */
    LAST_ROOT, /* to one of `last_roots` */
    CALLER,    /* from the calling thread or its machine stack */
    ARGUMENT,  /* from there straight to a target, which the caller always holds */
    RANKS
};
enum { FIRST_SLOTS = 1 << 16, NO_NODE = 0, TARGET_BITS = 1 << 14 };

struct node {
    VALUE object;
    uint32_t holder; /* the node that refers to it */
    uint32_t root;   /* if it has no holder: an index in `kinds` */
};

struct nodes {
    struct node *all;
    size_t count;
    size_t capacity;
};

struct search {
    VALUE targets, first_roots, last_roots;
    VALUE thread, fiber, gc_was_disabled;
    struct nodes seen; /* in order of discovery, so it is also the queue */
    struct nodes deferred[RANKS];
    uint32_t *slots; /* a hash table from object to index in `seen` */
    size_t slot_count;
    long targets_left;
    uint8_t target_bits[TARGET_BITS / 8]; /* by hash, to rule out most objects at once */
    uint32_t holder;
    enum rank holders_rank;
    const char *kinds[64];
    uint32_t kind_count;
    bool failed;
};

static uint32_t *slot_of(const struct search *search, VALUE object)
{
    /* Nearby objects get nearby slots, which saves most cache misses. */
    size_t slot = mh_mix(0, object >> 9) + (object >> 5 & 15);

    for (;; slot++) {
        uint32_t *node = &search->slots[slot & (search->slot_count - 1)];

        if (*node == NO_NODE || search->seen.all[*node].object == object)
            return node;
    }
}

static bool reserve_slot(struct search *search)
{
    if (search->seen.count < search->slot_count / 2)
        return true;

    size_t count = search->slot_count ? 4 * search->slot_count : FIRST_SLOTS;
    uint32_t *slots = count <= UINT32_MAX ? calloc(count, sizeof(*slots)) : NULL;
    if (!slots)
        return false;
    free(search->slots);
    search->slots = slots;
    search->slot_count = count;
    for (uint32_t node = 1; node < search->seen.count; node++)
        *slot_of(search, search->seen.all[node].object) = node;
    return true;
}

static bool push(struct search *search, struct nodes *nodes, struct node node)
{
    search->failed |= !mh_grow(&nodes->all, &nodes->capacity, nodes->count + 1, sizeof(node));
    if (!search->failed)
        nodes->all[nodes->count++] = node;
    return !search->failed;
}

static bool is_among(VALUE object, VALUE list)
{
    for (long i = RARRAY_LEN(list); i-- > 0;) {
        if (RARRAY_AREF(list, i) == object)
            return true;
    }
    return false;
}

static size_t target_bit(VALUE object)
{
    return mh_mix(0, object) % TARGET_BITS;
}

static bool is_target(const struct search *search, VALUE object)
{
    size_t bit = target_bit(object);

    return search->target_bits[bit / 8] >> bit % 8 & 1 && is_among(object, search->targets);
}

static void enqueue(struct search *search, struct node node)
{
    if ((search->failed |= !reserve_slot(search)))
        return;

    uint32_t *slot = slot_of(search, node.object);
    if (*slot != NO_NODE || !push(search, &search->seen, node))
        return;
    *slot = (uint32_t)search->seen.count - 1;
    search->targets_left -= is_target(search, node.object);
}

static enum rank rank_of_imemo(VALUE object)
{
    const char *type = mh_imemo_type(object);

    return strcmp(type, "env") == 0 ? CLOSURE : strcmp(type, "fields") == 0 ? PLAIN : INTERNAL;
}

static void add_reference(struct search *search, struct node node, enum rank rank)
{
    if (RB_SPECIAL_CONST_P(node.object) || node.object == search->targets ||
        node.object == search->first_roots || node.object == search->last_roots)
        return;
    if (RB_TYPE_P(node.object, T_IMEMO)) {
        enum rank own = rank_of_imemo(node.object);
        rank = own > rank ? own : rank;
    } else if (rank < LAST_ROOT && is_among(node.object, search->last_roots)) {
        return;
    }
    if (rank == CALLER && is_target(search, node.object))
        rank = ARGUMENT;
    if (rank == PLAIN)
        enqueue(search, node);
    else if (!search->slots || *slot_of(search, node.object) == NO_NODE)
        push(search, &search->deferred[rank], node);
}

static void follow(VALUE object, void *argument)
{
    struct search *search = argument;

    add_reference(search, (struct node){object, search->holder}, search->holders_rank);
}

static void add_root(struct search *search, const char *kind, VALUE object, enum rank rank)
{
    bool is_new = !search->kind_count || search->kinds[search->kind_count - 1] != kind;

    if (is_new && search->kind_count < sizeof(search->kinds) / sizeof(*search->kinds))
        search->kinds[search->kind_count++] = kind;
    add_reference(search, (struct node){object, NO_NODE, search->kind_count - 1}, rank);
}

static void follow_root(const char *kind, VALUE object, void *search)
{
    add_root(search, kind, object, strcmp(kind, "machine_context") == 0 ? CALLER : INTERNAL);
}

struct finalizers {
    struct search *search;
    bool any;
};

static bool may_list_finalizers(VALUE object)
{
    if (RB_BUILTIN_TYPE(object) != T_ARRAY || RBASIC_CLASS(object) || RARRAY_LEN(object) == 0)
        return false;

    VALUE last = RARRAY_AREF(object, RARRAY_LEN(object) - 1);
    return !RB_SPECIAL_CONST_P(last) && !rb_objspace_internal_object_p(last) &&
           rb_method_boundp(RBASIC_CLASS(last), rb_intern("call"), 0);
}

static int add_finalizers(void *start, void *end, size_t slot_size, void *argument)
{
    static const char kind[] = "finalizers";
    struct finalizers *finalizers = argument;

    for (VALUE object = (VALUE)start; object < (VALUE)end; object += slot_size) {
        finalizers->any |= RB_FL_TEST_RAW(object, RUBY_FL_FINALIZE) != 0;
        if (may_list_finalizers(object))
            add_root(finalizers->search, kind, object, FINALIZER);
    }
    return 0;
}

/* From 3.4, Ruby does not tell of this root. Each object's finalizers are in a hidden Array. */
static void follow_finalizers(struct search *search)
{
    struct finalizers finalizers = {search};

    if (MW_RUBY_VERSION >= 304)
        rb_objspace_each_objects(add_finalizers, &finalizers);
    if (!finalizers.any)
        search->deferred[FINALIZER].count = 0;
}

static void expand(struct search *search, uint32_t node)
{
    VALUE object = search->seen.all[node].object;

    search->holder = node;
    if (object == search->thread || object == search->fiber)
        search->holders_rank = CALLER;
    else if (mh_has_data_type(object, "VM/thread") || mh_has_data_type(object, "fiber"))
        search->holders_rank = INTERNAL;
    else
        search->holders_rank = PLAIN;
    rb_objspace_reachable_objects_from(object, follow, search);
}

static bool enqueue_next_rank(struct search *search)
{
    for (struct nodes *nodes = search->deferred; nodes < search->deferred + RANKS; nodes++) {
        for (size_t i = 0; i < nodes->count; i++)
            enqueue(search, nodes->all[i]);
        if (nodes->count) {
            nodes->count = 0;
            return true;
        }
    }
    return false;
}

/* Returns [kind of root, objects from the root to the target], without internal objects. */
static VALUE path_to(const struct search *search, VALUE target)
{
    VALUE path = rb_ary_new();
    const struct node *node = &search->seen.all[*slot_of(search, target)];

    for (; node->object; node = &search->seen.all[node->holder]) {
        bool is_class = RB_TYPE_P(node->object, T_CLASS) && RBASIC_CLASS(node->object);

        if (is_class || !rb_objspace_internal_object_p(node->object))
            rb_ary_push(path, node->object);
        if (node->holder == NO_NODE)
            return rb_assoc_new(rb_str_new_cstr(search->kinds[node->root]), rb_ary_reverse(path));
    }
    return rb_assoc_new(rb_str_new_cstr("machine_context"), rb_ary_push(path, target));
}

static VALUE run(VALUE argument)
{
    struct search *search = (struct search *)argument;
    VALUE paths = rb_ary_new();

    for (long i = 0; i < RARRAY_LEN(search->targets); i++) {
        size_t bit = target_bit(RARRAY_AREF(search->targets, i));

        search->target_bits[bit / 8] |= (uint8_t)(1U << bit % 8);
    }
    push(search, &search->seen, (struct node){0});
    search->failed |= !reserve_slot(search);
    for (long i = 0; i < RARRAY_LEN(search->first_roots); i++)
        add_root(search, "first", RARRAY_AREF(search->first_roots, i), PLAIN);
    for (long i = 0; i < RARRAY_LEN(search->last_roots); i++)
        add_root(search, "last", RARRAY_AREF(search->last_roots, i), LAST_ROOT);
    rb_objspace_reachable_objects_from_root(follow_root, search);
    follow_finalizers(search);
    for (uint32_t next = 1; search->targets_left > 0 && !search->failed;) {
        if (next < search->seen.count)
            expand(search, next++);
        else if (!enqueue_next_rank(search))
            break;
    }
    if (search->failed)
        rb_memerror();
    for (long i = 0; i < RARRAY_LEN(search->targets); i++)
        rb_ary_push(paths, path_to(search, RARRAY_AREF(search->targets, i)));
    return paths;
}

static VALUE release(VALUE argument)
{
    struct search *search = (struct search *)argument;

    free(search->seen.all);
    free(search->slots);
    for (int rank = 0; rank < RANKS; rank++)
        free(search->deferred[rank].all);
    return RTEST(search->gc_was_disabled) ? Qnil : rb_gc_enable();
}

VALUE mh_search(VALUE targets, VALUE first_roots, VALUE last_roots)
{
    struct search search = {targets, first_roots, last_roots, rb_thread_current(),
                            rb_fiber_current()};

    Check_Type(targets, T_ARRAY);
    Check_Type(first_roots, T_ARRAY);
    Check_Type(last_roots, T_ARRAY);
    search.targets_left = RARRAY_LEN(targets);
    /* This also finishes a lazy sweep, so no stale stack word leads to a half-freed object. */
    search.gc_was_disabled = rb_gc_disable();
    return rb_ensure(run, (VALUE)&search, release, (VALUE)&search);
}
