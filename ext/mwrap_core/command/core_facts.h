/* What a snapshot of a core says about the core. docs/snapshot-format.md has the keys. */
#pragma once

/* Why the blocks are from glibc's heap, or NULL if they are from a ledger. */
extern const char *mc_no_ledger;
