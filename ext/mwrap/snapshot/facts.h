/*
 * The PROC section: what a snapshot says about its process. Times are milliseconds since 1970.
 *
 *   pid, host, started  Together these identify a process. A fork has a new `started`.
 *   time                When the snapshot was taken.
 *   occasion            start, rise, periodic, exit, call, request, scan or core.
 *   every               The time between periodic snapshots, or 0.
 *   launched            The pid in which the launcher started the program, or 0.
 *   checksum            "crc32". A file that has this key and no SUMS is refused.
 *   bypassed            The allocator's functions that were called and are not tracked, as in
 *                       "mallocx, tc_malloc". It is absent or empty if there are none.
 *   title               The command line, as ps shows it.
 *   rss, bookkeeping    Resident bytes, and the bytes of mwrap's own memory.
 *   peak, peak_time     The most that was ever live, of all three kinds; and when, or 0.
 *   runs_left_out       How many runs had no figures.
 *   sample              The mean bytes between samples, or 0. Unless it is 0, every figure in SITE
 *                       and AGES is an estimate, and is already weighted.
 *   objects             The most bytes between samples of objects. It is 1 if each object is
 *                       recorded, and 0 or absent if none is.
 *   objects_problem     Why no object is recorded, although that was asked for.
 *   objects_lost        How often samples of objects were given up.
 *   focus               The most bytes between samples of new objects, during a diagnosis.
 *   last_major          The generation that the last finished major GC began, or 0.
 *   settled_age         The least age of what that GC left, or 0.
 *   gc_disabled         1 if the program had disabled the GC when one was last asked for.
 *   late                1 if tracking began after the process did, at `started`.
 *   rss_at_start        The RSS then.
 *   stack, native       The most Ruby frames and native frames that are kept.
 *   dropped_blocks      With dropped_bytes, what the ledger had no memory for.
 *   stacks_left_out     Allocations that were recorded by line alone, because there was no room for
 *                       their stack or tag, or Ruby's frames could not be read.
 *   mwrap, ruby         Versions.
 *   folder              Where the process started, and so where relative paths start.
 *   program             The main program as frames name it. `executable` is its real path.
 *   interpreter         The object that holds Ruby, as frames name it.
 *   library.N           The folders of Ruby's own library, once Ruby has read its first file.
 *   off.FEATURE         Why frames, pages, heap, objects or scan was off, if it was.
 *   gc.KEY              GC.stat. In a periodic snapshot, it is as of the last GC.
 *
 * mwrap_core/command/core_facts.h has the keys that the snapshot of a core adds.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

/*
 * A section of text consists of words, each ended by a NUL. These add a word, or a key and a value.
 */
void mw_add_digits(struct mw_buffer *buffer, uint64_t value);
void mw_add_text(struct mw_buffer *buffer, const char *key, const char *value);
void mw_add_number(struct mw_buffer *buffer, const char *key, uint64_t value);

/* The payload of the PROC section. It needs no GVL. */
void mw_facts_add(struct mw_buffer *buffer, const char *occasion, pid_t pid);

/* The part of it that comes from the system. The reader of cores has its own. */
void mw_add_process_facts(struct mw_buffer *buffer, pid_t pid);

/* The command line, with spaces for the NULs between its words. Returns `text`. */
const char *mw_read_title(char *text, size_t room);
