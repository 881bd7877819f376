#include "vm/stack.h"

#include "base/lock.h"
#include "ledger/intern.h"
#include "ledger/names.h"
#include "ledger/stacks.h"
#include "vm/frames.h"
#include "vm/vm.h"

/*
 * The last stack that was walked, from its outermost frame. The next one mostly differs near the
 * top, and comparing a frame is ten times cheaper than looking it up.
 */
struct memo {
    struct mw_lock lock;
    unsigned depth;
    uint32_t root;
    uint32_t code_changes;
    uint32_t generation; /* a GC may move the objects whose addresses are in the keys */
    uintptr_t keys[MW_MAX_STACK];
    struct mw_position positions[MW_MAX_STACK];
};

#define ODD_STEP 0x6a09e667f3bcc909U

/* Threads share these, so that there is nothing to clean up when a thread ends. */
static struct memo memos[8];

/*
 * Stands for what mw_frame_method would find, and reads no object. A block's method is in an outer
 * environment, which is either that of a frame further out or lasts until a GC.
 */
MW_INLINE uintptr_t method_words(const struct mw_frame *frame)
{
    const uintptr_t *environment = frame->environment;
    uintptr_t outer = environment[MW_ENVIRONMENT_OUTER];

    return environment[MW_ENVIRONMENT_METHOD] +
           (environment[0] & MW_FRAME_FLAG_OUTERMOST ? 0 : outer);
}

MW_INLINE uintptr_t key_of(const struct mw_frame *frame)
{
    return (uintptr_t)frame->pc ^ (uintptr_t)frame->iseq << 17 ^ method_words(frame) << 9;
}

uint64_t mw_stack_fingerprint(const struct mw_context *context, uint32_t generation, uint32_t salt)
{
    const struct mw_frame *end =
        MW_MIN(mw_frames_end(context) - 1, context->frame + MW_MAX_STACK + 1);
    uint64_t place =
        mw_hash_word(salt * ODD_STEP, (uint64_t)MW_LOAD(mw_code_changes) << 32 | generation);
    uint64_t sum = 0;

    /* A sum, so that no frame's hash waits for the one before. */
    for (const struct mw_frame *frame = context->frame; frame < end; frame++, place += ODD_STEP)
        sum += mw_fold_product(place + (uintptr_t)frame->pc,
                               place ^ (uintptr_t)frame->iseq ^ method_words(frame));
    return sum;
}

static bool is_line(uint32_t frame)
{
    return frame != 0 && frame != MW_SKIP_FRAME && mw_stack_frame(frame).site < MW_CORE_METHOD;
}

/* How many control frames, from the top, hold this many lines. */
static size_t depth_for(const struct mw_frame *top, size_t depth, unsigned lines)
{
    for (size_t i = 0; lines < depth && i < depth; i++) {
        if (is_line(mw_frame_number(&top[i])) && --lines == 0)
            return i + 1;
    }
    return depth;
}

static struct memo *take_memo(const struct mw_context *context)
{
    size_t first = mw_hash_word(0, (uintptr_t)context);

    for (size_t i = 0; i < MW_COUNT(memos); i++) {
        struct memo *memo = &memos[(first + i) % MW_COUNT(memos)];
        if (mw_try_lock(&memo->lock))
            return memo;
    }

    struct memo *memo = &memos[first % MW_COUNT(memos)];
    mw_lock(&memo->lock);
    return memo;
}

static unsigned frames_unchanged(struct memo *memo, const struct mw_frame *outermost,
                                 unsigned depth, uint32_t root)
{
    uint32_t code_changes = MW_LOAD(mw_code_changes);
    uint32_t generation = mw_vm_ask_generation();
    bool is_valid =
        memo->root == root && memo->code_changes == code_changes && memo->generation == generation;
    unsigned limit = is_valid ? MW_MIN(depth, memo->depth) : 0;
    unsigned same = 0;

    while (same < limit && memo->keys[same] == key_of(outermost - same))
        same++;
    memo->depth = same;
    MW_IN_ORDER();
    memo->root = root;
    memo->code_changes = code_changes;
    memo->generation = generation;
    return same;
}

static struct mw_position descend(struct memo *memo, const struct mw_frame *outermost,
                                  unsigned depth, uint32_t root)
{
    unsigned i = frames_unchanged(memo, outermost, depth, root);
    struct mw_position position = i ? memo->positions[i - 1] : (struct mw_position){.node = root};

    MW_ASSERT(depth <= MW_MAX_STACK);
    for (; i < depth; i++) {
        uint32_t frame = mw_frame_number(outermost - i);

        if (frame != MW_SKIP_FRAME) {
            position.node = mw_node_intern(position.node, frame);
            if (!position.node)
                return (struct mw_position){0};
            if (is_line(frame))
                position.site = mw_stack_frame(frame).site;
        }
        memo->keys[i] = key_of(outermost - i);
        memo->positions[i] = position;
        MW_IN_ORDER();
        memo->depth = i + 1;
    }
    return position;
}

uint32_t mw_root_of_cut_stack(void)
{
    static const char note[] = "(outer frames left out)";

    return mw_node_intern(
        0, mw_frame_intern(MW_NOTE, mw_name_number(&mw_labels, note, sizeof(note) - 1)));
}

struct mw_position mw_stack_walk(const struct mw_context *context, unsigned lines)
{
    /* The very first frame is a placeholder. */
    size_t all = (size_t)(mw_frames_end(context) - context->frame) - 1;
    size_t wanted = lines < MW_MAX_STACK ? depth_for(context->frame, all, lines) : all;
    unsigned depth = (unsigned)MW_MIN(wanted, MW_MAX_STACK);
    uint32_t root = depth < wanted ? mw_root_of_cut_stack() : 0;
    struct memo *memo = take_memo(context);
    struct mw_position position = descend(memo, context->frame + depth - 1, depth, root);

    mw_unlock(&memo->lock);
    return position.site ? position : (struct mw_position){0};
}
