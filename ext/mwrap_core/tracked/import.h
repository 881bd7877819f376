/*
 * Rebuilds a core's ledger in this process, so that the code which makes snapshots can read it. The
 * core may be damaged: every number that the shared code uses as an index is checked here.
 *
 * The process may have stopped anywhere in an update. That is the state that a fork can leave, and
 * the ledger orders its stores to be usable then.
 */
#pragma once

#include "snapshot/anchor.h"

extern struct mw_anchor mc_anchor;

/* Fills mc_anchor. Returns NULL, or why the core has no ledger that this build can read. */
const char *mc_find_ledger(void);

/* These run in this order. The first is enough to keep mwrap's own memory out of a scan. */
void mc_import_own_memory(void);
void mc_import_process(void);
void mc_import_sites(void);
void mc_import_mappings(void);
void mc_import_samples(void);
/* Returns how many threads were in the middle of recording a block. */
unsigned mc_import_blocks(void);
void mc_import_runs(void);

/* For those. Each fails with a message. `part` is what the ledger has there. */
void mc_check(bool is_sound, const char *part);
void mc_copy(const void *in_core, void *bytes, size_t size);

static inline void mc_check_site(uint32_t site, const char *part)
{
    mc_check(site < mw_sites_end(), part);
}

/* Copies the elements of a buffer that is still the core's, to where it then points. */
void mc_copy_buffer(struct mw_buffer *buffer, size_t element_size);

/* Gives one of this process's variables its value in the core. Its pointers are then the core's. */
#define MC_IMPORT(variable) mc_copy(mc_anchor.variable, (void *)&(variable), sizeof(variable))

/* Where a member of one of the core's variables is. */
#define MC_MEMBER(variable, member)                                                                \
    mc_offset(mc_anchor.variable, offsetof(__typeof__(variable), member))

static inline const void *mc_offset(const void *in_core, size_t bytes)
{
    return (const void *)((uintptr_t)in_core + bytes);
}

static inline const void *mc_pointer_at(const void *in_core)
{
    const void *pointer;

    mc_copy(in_core, &pointer, sizeof(pointer));
    return pointer;
}

static inline uint32_t mc_number_at(const void *in_core)
{
    uint32_t number;

    mc_copy(in_core, &number, sizeof(number));
    return number;
}
