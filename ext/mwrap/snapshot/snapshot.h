/*
 * Encodes the ledger as a snapshot, *.mwrap. This comment, and the headers that it names, specify
 * version 1 of the format.
 *
 * The file starts with MW_SNAPSHOT_MAGIC. Sections follow in any order. Each is a four-byte name,
 * the length of its payload as a big-endian 64-bit number, and the payload. The last is "END.",
 * which is empty, so a file without it was cut short. A reader skips sections and keys that it does
 * not know.
 *
 * PROC, PART, FILE, CODE and SHAR hold words, each ended by a NUL, with numbers in decimal. Every
 * other payload but those of TEXT and SUMS is a series of unsigned BER numbers, as Ruby's
 * unpack("w*") reads them. Words and numbers form records of a fixed length. Records are numbered
 * from 1, and 0 means none.
 *
 * Every snapshot has these sections:
 *
 *   PROC  key, value. See facts.h, and checksum.h for SUMS, which follows it.
 *   STRS  The length of each string. Strings are bytes, usually UTF-8.
 *   TEXT  The strings, end to end.
 *   FRMS  kind, file, position, name. These are frames, and `file` and `name` are strings.
 *   NODE  caller, frame. This is a tree of stacks. `caller` is an earlier node, or 0 at the
 *         outermost frame.
 *   SITE  place, ruby, native, tag, thread, total bytes, allocations, frees, peak bytes, temporary.
 *   AGES  site, age, bytes, blocks. A site's live figures are the sum of its records.
 *
 * These two are there if objects were recorded:
 *
 *   OBJS  place, ruby, tag, class, peak bytes. `class` is a string, and the rest are as in SITE.
 *   OAGE  site, age, bytes, objects, standard error of the bytes. `site` is a record of OBJS, and
 *         the figures are already weighted.
 *
 * These two are only in the snapshot of a scan, whose `rss` is that of the copy that was scanned:
 *
 *   SCAN  One number: the threads that could not be stopped.
 *   LOST  site, direct bytes, direct blocks, indirect bytes, indirect blocks.
 *
 * The snapshot of a scan, or of an older mwrap, may lack the sections of rss_sections.h,
 * run_sections.h and load_section.h, and this one:
 *
 *   SNUM  For each record of SITE, and then from 0 again for OBJS, the step to its number in the
 *         ledger. The MADE lines of a heap dump use those numbers.
 *
 * The kinds of frame are:
 *
 *   1  Ruby code. `file` is its path, and `name` its method if that is known. `position` is the
 *      line, zigzag-coded: 2n for n >= 0, and else -2n - 1.
 *   2  A method that is written in C, in Ruby itself. It has only a name.
 *   3  The same, in an extension.
 *   4  Native code. `file` is the object's path as it was loaded, if that is known. `position` is
 *      the return address less the object's load bias. `name` is the build id in hex, if any.
 *   5  A note, such as "(outer frames left out)", which is in `name`.
 *
 * The fields of a site are:
 *
 *   place        A frame: the innermost Ruby line, or else the address that called the allocator,
 *                or a note. Many sites may share one.
 *   ruby         The node of the innermost Ruby frame, or 0 if no Ruby stack was kept.
 *   native       The node of the innermost native frame, or 0. This stack is raw, so it runs
 *                through the interpreter's frames.
 *   tag          The string that was given to Mwrap.tag, or 0.
 *   thread       With native stacks, the name of a thread that is not Ruby's, or 0.
 *   total bytes  Counted since the start or Mwrap.reset, as are allocations and frees.
 *   peak bytes   What the site had live when the process had most.
 *   temporary    The blocks that were freed before any GC had started since they were made.
 *
 * An age is the number of GCs that a block or an object has outlived. Ages from 64 are rounded down
 * to their three highest bits, but never from `settled_age` or more to less.
 */
#pragma once

#include "base/buffer.h"
#include "vm/heap_usage.h"

#define MW_SNAPSHOT_MAGIC "mwrap snapshot 1\n"

/* What a scan found of one site's blocks. */
struct mw_loss {
    uint64_t direct_bytes;
    uint64_t direct_blocks;
    uint64_t indirect_bytes;
    uint64_t indirect_blocks;
    uint64_t record; /* its number in LOST, once it is encoded */
};

struct mw_losses {
    struct mw_loss *by_site;
    unsigned unsettled_threads;
};

/*
 * Fills an empty buffer; check its `failed` flag. Suspend the hooks. It needs no GVL, and other
 * threads run on, so a site's counters and its live blocks are read a moment apart. `losses` is
 * NULL except in a scan's copy of the process.
 */
void mw_snapshot_encode(struct mw_buffer *buffer, const char *occasion,
                        const struct mw_losses *losses);

/* The same, with what the caller has measured of Ruby's heap, or NULL. */
void mw_snapshot_encode_measured(struct mw_buffer *buffer, const char *occasion,
                                 const struct mw_heap_usage *heap);
