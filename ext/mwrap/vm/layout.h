/*
 * All that mwrap assumes about Ruby's private structures. It holds for Ruby 3.1 to 4.0. layout.c
 * and heap_layout.c have the accessors, and features.h says what is off where it does not hold.
 */
#pragma once

#include "base/base.h"

#ifndef MW_FRAME_WORDS
#define MW_FRAME_WORDS (MW_RUBY_VERSION >= 303 ? 7 : 8)
#endif

#ifndef MW_NEWEST_KNOWN_RUBY
#define MW_NEWEST_KNOWN_RUBY 400
#endif

enum { MW_RUBY_IS_KNOWN = MW_RUBY_VERSION <= MW_NEWEST_KNOWN_RUBY };

/* Words around a frame's `environment`, and flags in its word 0. */
enum { MW_ENVIRONMENT_LAST_ARGUMENT = -3, MW_ENVIRONMENT_METHOD = -2, MW_ENVIRONMENT_OUTER = -1 };
enum { MW_FRAME_FLAG_OUTERMOST = 0x2, MW_FRAME_FLAG_C = 0x80 };

/* enum imemo_type, the kinds of internal object. */
enum { MW_IMEMO_SPECIAL_VARIABLES = 2, MW_IMEMO_METHOD_ENTRY = 6, MW_IMEMO_KINDS = 16 };

/* The kind is in the first four user flags of an internal object. */
#define MW_IMEMO_KIND(object) ((int)((RBASIC(object)->flags >> RUBY_FL_USHIFT) % MW_IMEMO_KINDS))

/* The words of rb_thread_t that may hold its context, and of the context that may point back. */
enum { MW_FIRST_LINK_WORD = 3, MW_LAST_THREAD_WORD = 7, MW_LAST_CONTEXT_WORD = 11 };

/* rb_method_definition_t, for a method written in C. It is malloc'ed. */
struct mw_method_definition {
    uintptr_t type;
    const void *function;
};

/* rb_callable_method_entry_t */
struct mw_method_entry {
    uintptr_t flags;
    uintptr_t defined_class;
    const struct mw_method_definition *definition;
    uintptr_t called_id;
    uintptr_t owner;
};

/* Of enum rb_iseq_type: a file that is loaded, the body of a class, and the main script. */
enum { MW_ISEQ_TOP = 0, MW_ISEQ_CLASS = 3, MW_ISEQ_MAIN = 7 };

/* rb_iseq_constant_body. It is malloc'ed, as the code is, so compaction moves neither. */
struct mw_iseq_body {
    uint32_t type;
    uint32_t code_words;
    const uintptr_t *code;
};

/* rb_iseq_t */
struct mw_iseq {
    uintptr_t flags;
    uintptr_t wrapper;
    const struct mw_iseq_body *body;
};

/* rb_control_frame_t. Callers lie at higher addresses. */
struct mw_frame {
    const uintptr_t *pc;
    const uintptr_t *sp;
    const struct mw_iseq *iseq;
    uintptr_t self;
    const uintptr_t *environment;
    uintptr_t rest[MW_FRAME_WORDS - 5];
};

/* rb_execution_context_t: one for each fiber. `frame` is NULL before it starts and once it ends. */
struct mw_context {
    const uintptr_t *stack;
    size_t stack_words;
    const struct mw_frame *frame;
};

/* struct heap_page, which a page's first word points to. One of the words is its first slot. */
struct mw_heap_page {
    uint16_t slot_size;
    uint16_t slots;
    uintptr_t words[7];
};

/* The start of rb_const_entry_t, which the table from rb_mod_const_at points to. */
struct mw_constant {
    int flags;
    int line;
    uintptr_t value; /* Qundef until an autoload has run */
};

/* rb_internal_thread_event_hook_t, from Ruby 3.2. */
struct mw_gvl_hook {
    void *callback;
    uint32_t events;
    void *data;
    struct mw_gvl_hook *next;
};

/* struct rb_gc_object_metadata_entry, from Ruby 4.0. A list of them ends with a name of 0. */
struct mw_gc_metadata {
    uintptr_t name;
    uintptr_t value;
};

/* The sizes of a slot up to Ruby 3.1, and of an rb_event_hook_t. */
enum { MW_FIXED_SLOT_SIZE = 40, MW_EVENT_HOOK_SIZE = 48 };

/* Where Ruby keeps the current thread and context, as offsets from the thread pointer. */
struct mw_thread_slots {
    ptrdiff_t thread;
    ptrdiff_t context;
};

MW_INLINE const void *mw_read_thread_slot(ptrdiff_t offset)
{
    return *(const void *const *)(mw_thread_pointer() + offset);
}

MW_INLINE const struct mw_frame *mw_frames_end(const struct mw_context *context)
{
    return (const struct mw_frame *)(context->stack + context->stack_words);
}

/* Needs the GVL. A JIT allocates while the top frame's pc is still garbage. */
static inline bool mw_frame_runs_ruby(const struct mw_frame *frame)
{
    if (!frame->iseq || !frame->pc || (frame->environment[0] & MW_FRAME_FLAG_C))
        return false;

    const struct mw_iseq_body *body = frame->iseq->body;
    return body && (uintptr_t)frame->pc - (uintptr_t)body->code <=
                       (uintptr_t)body->code_words * sizeof(uintptr_t);
}

/* A method written in C, and not a block or a placeholder. */
static inline bool mw_frame_runs_c(const struct mw_frame *frame)
{
    return (frame->environment[0] & 0x7fff0001) == 0x55550001;
}

/* The method that the frame is in, or NULL. Needs the GVL. */
const struct mw_method_entry *mw_frame_method(const struct mw_frame *frame);

/*
 * The fiber of Enumerator#next begins with a block in C, which calls `each`. The first says that it
 * is too early to tell. Both need the GVL.
 */
bool mw_context_is_starting(const struct mw_context *context);
bool mw_context_is_enumerators(const struct mw_context *context, uintptr_t each);

/* These two are for a frame that runs Ruby. They need the GVL, and do not allocate. */
uintptr_t mw_frame_path(const struct mw_frame *frame);
int mw_frame_line(const struct mw_frame *frame);

/* The kind of an internal object, or -1 for any other value. */
int mw_imemo_kind(uintptr_t value);

struct mw_heap_slots {
    uintptr_t start;
    uintptr_t end;
    size_t size;
};

/*
 * Where the slots of a heap page are, by the record that its first word points to. If the two do
 * not look as expected, the result has no slots and starts at the page's end.
 */
struct mw_heap_slots mw_heap_page_slots(struct mw_range page, const struct mw_heap_page *record);

static inline bool mw_heap_slot_is_free(const void *slot)
{
    return *(const uintptr_t *)slot == 0;
}

/*
 * Whether the slot is a String's or an Array's. If so, `buffer` is where its capacity lies, with a
 * String's terminator, or empty if it is embedded. That of a shared one has a meaningless end.
 */
bool mw_heap_slot_has_contents(const void *slot, struct mw_range *buffer);

/* Finds the slots and checks the layout. Returns NULL, or what did not fit. Needs the GVL. */
const char *mw_layout_verify(struct mw_thread_slots *slots);
