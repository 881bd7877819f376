/*
 * A copy would outlive an exec, as a child that the new program knows nothing of, and then as a
 * zombie. So from the first copy on, detours on the exec family end the copies first.
 */
#pragma once

/* Only the first call does anything. Not inside malloc. */
void mw_end_copies_at_exec(void);
