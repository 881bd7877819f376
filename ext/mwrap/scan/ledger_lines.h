/* The lines of a heap dump that come from the ledger. docs/formats.md describes them. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* In the dump's copy, after its GC, with the GC disabled. False when there is no memory. */
bool mw_write_ledger_lines(FILE *out);
