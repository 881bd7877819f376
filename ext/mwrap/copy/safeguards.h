#pragma once

/*
 * Call in a copy of the process: sets its name, makes it the OOM killer's first choice, and turns
 * off core dumps.
 */
void mw_copy_apply_safeguards(const char *name);
