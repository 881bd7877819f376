/*
 * Runs another program, such as nm, without the host seeing a child. An exec makes any child an
 * ordinary one, so the tool is the child of a helper, which is hidden as a copy is.
 */
#pragma once

#include "base/buffer.h"
#include "base/quantity.h"
#include "copy/copy.h"

struct mw_tool {
    struct mw_copy helper;
    struct mw_tool_memory *memory;
    int pipe;
    struct mw_buffer output;
    bool was_killed; /* so the output may be cut short */
};

/*
 * Both lists are strings that each end in a NUL. The first word is looked up on PATH. Returns false
 * if it cannot be run. Call mw_tool_close in any case.
 */
bool mw_tool_start(struct mw_tool *tool, struct mw_slice words, struct mw_slice environment);

/* Adds what the tool has written to `output`, without waiting. Returns false once that is all. */
bool mw_tool_read(struct mw_tool *tool);

/* Ends a tool that is still running. */
void mw_tool_close(struct mw_tool *tool);
