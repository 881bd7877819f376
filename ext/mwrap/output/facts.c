#include "output/facts.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hooks/guard.h"
#include "ledger/memory.h"
#include "ledger/peak.h"
#include "ledger/sampling.h"
#include "ledger/tally.h"
#include "locate/locate.h"
#include "output/words.h"
#include "process/launch.h"
#include "vm/gc_stats.h"
#include "vm/interpreter.h"

/* With spaces for NULs, and none at the end. Empty if it cannot be read. */
static const char *read_words(const char *path, char *text, size_t room)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, room - 1);

    if (fd >= 0)
        close(fd);
    while (length > 0 && (text[length - 1] == '\0' || text[length - 1] == ' '))
        length--;
    text[MW_MAX(length, 0)] = '\0';
    while (length-- > 0) {
        if (!text[length])
            text[length] = ' ';
    }
    return text;
}

static void add_process(struct mw_buffer *buffer, pid_t pid)
{
    char text[PATH_MAX] = "";

    gethostname(text, sizeof(text) - 1);
    mw_add_text(buffer, "host", text);
    mw_add_number(buffer, "pid", (uint64_t)pid);
    mw_add_number(buffer, "started", mw_launch.started);
    mw_add_number(buffer, "time", mw_milliseconds_now());
    mw_add_text(buffer, "title", read_words("/proc/self/cmdline", text, sizeof(text)));

    const char *resident_pages = strchr(read_words("/proc/self/statm", text, sizeof(text)), ' ');
    if (resident_pages)
        mw_add_number(buffer, "rss", strtoull(resident_pages, NULL, 10) * (uint64_t)getpagesize());

    ssize_t length = readlink("/proc/self/exe", text, sizeof(text) - 1);
    text[MW_MAX(length, 0)] = '\0';
    mw_add_text(buffer, "executable", text);
    mw_add_text(buffer, "program", mw_launch.program);
    mw_add_text(buffer, "folder", mw_launch.folder);
}

static void add_ledger(struct mw_buffer *buffer)
{
    struct mw_dropped dropped = mw_tally_dropped();

    mw_add_text(buffer, "mwrap", MW_VERSION);
    mw_add_number(buffer, "late", mw_began_late());
    mw_add_number(buffer, "peak", mw_peak_bytes());
    mw_add_number(buffer, "bookkeeping", mw_memory_in_use());
    mw_add_number(buffer, "sample", mw_sample_interval);
    mw_add_number(buffer, "stack", MW_MAX(mw_depths.ruby, 1));
    mw_add_number(buffer, "native", mw_depths.native);
    mw_add_number(buffer, "dropped_blocks", dropped.blocks);
    mw_add_number(buffer, "dropped_bytes", dropped.bytes);
    mw_add_number(buffer, "stacks_left_out", mw_stacks_left_out);
}

static void add_ruby(struct mw_buffer *buffer)
{
    static const char *const libraries[] = {MW_RUBY_LIBRARIES};
    const char *interpreter = mw_vm_interpreter()->path;
    char key[80];

    if (!interpreter)
        return;
    mw_add_text(buffer, "ruby", mw_vm_interpreter()->version);
    mw_add_text(buffer, "interpreter", interpreter[0] ? interpreter : mw_launch.program);
    for (size_t i = 0; i < MW_COUNT(libraries); i++) {
        snprintf(key, sizeof(key), "library.%zu", i);
        mw_add_text(buffer, key, libraries[i]);
    }
    for (unsigned i = 0; i < MW_ACQUIRE(mw_gc_stat_count); i++) {
        snprintf(key, sizeof(key), "gc.%.60s", mw_gc_stats[i].name);
        mw_add_number(buffer, key, MW_LOAD(mw_gc_stats[i].value));
    }
}

void mw_facts_add(struct mw_buffer *buffer, const char *occasion, pid_t pid)
{
    mw_add_text(buffer, "occasion", occasion);
    add_process(buffer, pid);
    add_ledger(buffer);
    add_ruby(buffer);
}
