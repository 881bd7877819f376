/*
 * What a snapshot of a core says about the core, in these keys of PROC:
 *
 *   core      1.
 *   core.KEY  Its `signal`, `threads` and `files`, the bytes that were `cut`, and the bytes of
 *             writable memory that are `missing`. With no ledger there are also the reason,
 *             `no_ledger`; `other_allocator`; the heap's `broken_lists`; and its `unread` bytes.
 *   arenas    With no ledger, this and arena.N.KEY, mapped.bytes and mapped.blocks describe glibc's
 *             heap, with the keys of `mwrap memory`'s JSON.
 */
#pragma once

/* Why the blocks are from glibc's heap, or NULL if they are from a ledger. */
extern const char *mc_no_ledger;
