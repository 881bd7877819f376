/*
 * Runs another program, such as nm, without the host seeing a child. An exec makes any child an
 * ordinary one, so the tool is the child of a helper, which is hidden as a copy is.
 */
#pragma once

#include "base/quantity.h"
#include "copy/copy.h"

struct mw_tool {
    struct mw_copy helper;
    struct mw_tool_memory *memory;
    int output; /* the reading end of its standard output, for the caller to close */
};

/*
 * Both lists are strings that each end in a NUL. The first word is looked up on PATH. Returns 0 or
 * an errno. Call mw_tool_close in any case, and mw_copy_has_ended to wait for the tool.
 */
int mw_tool_start(struct mw_tool *tool, struct mw_slice words, struct mw_slice environment);

/* A tool that is still running is left to end at its next write. */
void mw_tool_close(struct mw_tool *tool);
