#include "core_facts.h"

#include <stdio.h>

#include "../file/core_file.h"
#include "../plain/heaps.h"
#include "base/clock.h"
#include "base/procfs.h"
#include "base/settings.h"
#include "snapshot/facts.h"

const char *mc_no_ledger;

static void add_arena(struct mw_buffer *buffer, size_t number)
{
    const struct mc_arena *arena = &mc_glibc.arenas[number];
    const struct {
        const char *name;
        uint64_t value;
    } figures[] = {
        {"address", arena->address},         {"used_bytes", arena->used_bytes},
        {"used_blocks", arena->used_blocks}, {"cached_bytes", arena->cached_bytes},
        {"free_bytes", arena->free_bytes},   {"top_bytes", arena->top_bytes},
    };
    char key[48];

    for (size_t i = 0; i < MW_COUNT(figures); i++) {
        snprintf(key, sizeof(key), "arena.%zu.%s", number, figures[i].name);
        mw_add_number(buffer, key, figures[i].value);
    }
}

static void add_glibc(struct mw_buffer *buffer)
{
    mw_add_text(buffer, "core.no_ledger", mc_no_ledger);
    mw_add_text(buffer, "core.other_allocator", mc_glibc.other_allocator ?: "");
    mw_add_number(buffer, "core.unread", mc_glibc.unread_bytes);
    mw_add_number(buffer, "core.broken_lists", mc_glibc.broken_lists);
    mw_add_number(buffer, "mapped.bytes", mc_glibc.mapped_bytes);
    mw_add_number(buffer, "mapped.blocks", mc_glibc.mapped_blocks);
    mw_add_number(buffer, "arenas", mc_glibc.arena_count);
    for (size_t i = 0; i < mc_glibc.arena_count; i++)
        add_arena(buffer, i);
}

void mw_add_process_facts(struct mw_buffer *buffer, pid_t pid)
{
    const struct mc_file *program = mc_file_at(mc_core.program);

    (void)pid;
    mw_add_text(buffer, "host", mw_settings.host);
    mw_add_number(buffer, "pid", (uint32_t)mc_core.pid);
    mw_add_number(buffer, "time", mw_unix_milliseconds());
    mw_add_text(buffer, "title", mc_core.title[0] ? mc_core.title : mw_settings.program);
    mw_add_number(buffer, "rss", mw_proc_rss());
    mw_add_text(buffer, "executable", program ? program->path : "");
    mw_add_number(buffer, "core", 1);
    mw_add_number(buffer, "core.signal", (uint32_t)mc_core.signal);
    mw_add_number(buffer, "core.threads", mc_core.thread_count);
    mw_add_number(buffer, "core.files", mc_core.file_count);
    mw_add_number(buffer, "core.cut", mc_core.cut_bytes);
    mw_add_number(buffer, "core.missing", mc_missing_bytes());
    if (mc_no_ledger)
        add_glibc(buffer);
}
