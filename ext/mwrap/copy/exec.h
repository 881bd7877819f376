/*
 * A copy would outlive an exec, as a child that the new program knows nothing of, and then as a
 * zombie. So from the first copy on, detours on the exec family end the copies first.
 */
#pragma once

/*
 * Call before making a copy; only the first call does anything. It needs the GVL, so that no Ruby
 * thread forks while it holds the loader's lock, which the child could never take again.
 */
void mw_end_copies_at_exec(void);
