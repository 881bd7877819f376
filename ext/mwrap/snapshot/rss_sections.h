/*
 * The sections of a snapshot that say where the RSS is. SHAR and COPY are there only if the page
 * map was read.
 *
 *   PART  key, value. See below.
 *   MAPS  place, ruby, mapped bytes, resident bytes. These are anonymous mappings by site, and
 *         place 0 is untracked. A site with nothing resident, now or at the peak, is left out.
 *   MMAP  native, tag, thread, peak bytes. These are more fields for each record of MAPS.
 *   COLD  site, bytes. This is the part of a site's live blocks that is not resident.
 *   FILE  path, resident bytes. These are mapped files, and a path may be repeated.
 *   CODE  path, count, bytes. These are instruction sequences, if Ruby's heap was walked. A path
 *         may be repeated, and is empty if it is unknown.
 *   SHAR  part, private bytes, copied bytes, swapped bytes. A part may be repeated.
 *   COPY  table, site, bytes. This is data from before the fork that lies on copied pages. The
 *         table is 0 for SITE and 1 for OBJS.
 *
 * In PART, the keys malloc, heap_pages, jit, stacks, mapped, files and mwrap have the resident
 * bytes of the parts. What they leave of `rss` is unexplained. The other keys are:
 *
 *   errno             Why there is no breakdown. If it is there, no other key is.
 *   allocator         glibc, jemalloc, tcmalloc, mimalloc or other.
 *   rss               The total, read a moment before that of PROC.
 *   pss               With shared, lazily_freed, huge and swapped: sums over /proc/self/smaps, if
 *                     it was read.
 *   live, rounding    The live blocks within `malloc`, and an estimate of their headers and
 *                     rounding. With sampling, or beside busy threads, they may exceed it.
 *   quiet             The part of `live` that was made under Mwrap.quiet.
 *   used_slots        The bytes of Ruby's slots that hold an object, if the heap was walked.
 *   parent            The pid that copied pages were compared with.
 *   container.KEY     The cgroup's used, limit, room, anonymous, cache and swapped, if smaps was
 *                     read. The limit is 0 if there is none.
 *   mappings_dropped  1 if there was no room to record some mapping, and else 0.
 */
#pragma once

#include "snapshot/encoder.h"

/* After SITE, whose numbers they use. */
void mw_add_rss_sections(const struct mw_encoder *encoder);
