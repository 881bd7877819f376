#include "vm/lines.h"

#include "ledger/ledger.h"
#include "ledger/memory.h"
#include "vm/ruby_api.h"

_Alignas(64) struct mw_line_entry mw_line_cache[MW_LINE_SETS][MW_LINE_WAYS];

/* New code is often put where old code was, with the same pcs and even the same iseq. */
static void forget_code(uintptr_t start, size_t size)
{
    for (const uintptr_t *pc = (const uintptr_t *)start; (uintptr_t)pc <= start + size; pc++) {
        struct mw_line_entry *set = mw_line_set(pc);
        for (unsigned way = 0; way < MW_LINE_WAYS; way++) {
            if ((MW_LOAD(set[way].pc_and_site) ^ mw_line_tag(pc)) <= MW_LINE_INTERNAL)
                MW_STORE(set[way].pc_and_site, 0);
        }
    }
}

void mw_lines_init(void)
{
    mw_on_watched_free = forget_code;
    mw_memory_count(sizeof(mw_line_cache));
}

static struct mw_line_entry *choose_way(const uintptr_t *pc)
{
    static MW_THREAD_LOCAL uint8_t turn;
    struct mw_line_entry *set = mw_line_set(pc);

    for (unsigned way = 0; way < MW_LINE_WAYS; way++) {
        uint64_t occupant = MW_LOAD(set[way].pc_and_site);
        if (occupant == 0 || (occupant ^ mw_line_tag(pc)) <= MW_LINE_INTERNAL)
            return &set[way];
    }
    return &set[turn++ % MW_LINE_WAYS];
}

static uint32_t resolve_frame(const struct mw_frame *frame)
{
    const struct mw_iseq_body *body = frame->iseq->body;
    VALUE path = mw_frame_path(frame);
    size_t length = (size_t)RSTRING_LEN(path);
    uint32_t site = mw_path_is_internal(RSTRING_PTR(path), length)
                        ? MW_LINE_INTERNAL
                        : mw_site_for_line(RSTRING_PTR(path), length, mw_frame_line(frame));

    if (mw_ledger_watch((uintptr_t)body->code, body->code_words * sizeof(*body->code))) {
        struct mw_line_entry *entry = choose_way(frame->pc);
        MW_STORE(entry->pc_and_site, mw_line_tag(frame->pc) | site);
        MW_STORE(entry->iseq, frame->iseq);
    }
    return site;
}

uint32_t mw_line_resolve(const struct mw_context *context)
{
    /* The outermost frame is a placeholder, under which Ruby loads its prelude and the script. */
    const struct mw_frame *outermost = mw_frames_end(context) - 1;

    for (const struct mw_frame *frame = context->frame; frame < outermost; frame++) {
        if (!mw_frame_runs_ruby(frame))
            continue;

        uint32_t site = mw_line_lookup(frame);
        if (site == MW_SITE_NONE)
            site = resolve_frame(frame);
        if (site != MW_LINE_INTERNAL)
            return site;
    }
    return MW_SITE_NONE;
}
