#include "vm/lines.h"

#include "vm/ruby_api.h"

uint32_t mw_line_of_frame(const struct mw_frame *frame)
{
    VALUE path = mw_frame_path(frame);
    size_t length = (size_t)RSTRING_LEN(path);

    if (mw_path_is_internal(RSTRING_PTR(path), length))
        return MW_SKIP_FRAME;
    return mw_site_for_line(RSTRING_PTR(path), length, mw_frame_line(frame));
}

uint32_t mw_line_resolve(const struct mw_context *context)
{
    /* The outermost frame is a placeholder, under which Ruby loads its prelude and the script. */
    const struct mw_frame *outermost = mw_frames_end(context) - 1;

    for (const struct mw_frame *frame = context->frame; frame < outermost; frame++) {
        if (!mw_frame_runs_ruby(frame))
            continue;

        uint32_t site = mw_pc_lookup(&mw_line_cache, frame->pc, frame->iseq);
        if (site == MW_SITE_NONE) {
            site = mw_line_of_frame(frame);
            mw_pc_store(&mw_line_cache, frame->pc, frame->iseq, site, mw_code_of(frame));
        }
        if (site != MW_SKIP_FRAME)
            return site;
    }
    return MW_SITE_NONE;
}
