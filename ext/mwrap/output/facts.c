#include "output/facts.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ledger/memory.h"
#include "ledger/peak.h"
#include "ledger/sampling.h"
#include "ledger/tally.h"
#include "locate/locate.h"
#include "process/launch.h"
#include "vm/gc_stats.h"
#include "vm/interpreter.h"

static void add_text(struct mw_buffer *buffer, const char *key, const char *value)
{
    mw_buffer_add(buffer, key, strlen(key) + 1);
    mw_buffer_add(buffer, value, strlen(value) + 1);
}

static void add_number(struct mw_buffer *buffer, const char *key, uint64_t value)
{
    char digits[24];

    snprintf(digits, sizeof(digits), "%" PRIu64, value);
    add_text(buffer, key, digits);
}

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
    add_text(buffer, "host", text);
    add_number(buffer, "pid", (uint64_t)pid);
    add_number(buffer, "started", mw_launch.started);
    add_number(buffer, "time", mw_milliseconds_now());
    add_text(buffer, "title", read_words("/proc/self/cmdline", text, sizeof(text)));

    const char *resident_pages = strchr(read_words("/proc/self/statm", text, sizeof(text)), ' ');
    if (resident_pages)
        add_number(buffer, "rss", strtoull(resident_pages, NULL, 10) * (uint64_t)getpagesize());

    ssize_t length = readlink("/proc/self/exe", text, sizeof(text) - 1);
    text[MW_MAX(length, 0)] = '\0';
    add_text(buffer, "executable", text);
    add_text(buffer, "program", mw_launch.program);
    add_text(buffer, "folder", mw_launch.folder);
}

static void add_ledger(struct mw_buffer *buffer)
{
    struct mw_dropped dropped = mw_tally_dropped();

    add_text(buffer, "mwrap", MW_VERSION);
    add_number(buffer, "peak", mw_peak_bytes());
    add_number(buffer, "bookkeeping", mw_memory_in_use());
    add_number(buffer, "sample", mw_sample_interval);
    add_number(buffer, "stack", MW_MAX(mw_depths.ruby, 1));
    add_number(buffer, "native", mw_depths.native);
    add_number(buffer, "dropped_blocks", dropped.blocks);
    add_number(buffer, "dropped_bytes", dropped.bytes);
    add_number(buffer, "stacks_left_out", mw_stacks_left_out);
}

static void add_ruby(struct mw_buffer *buffer)
{
    static const char *const libraries[] = {MW_RUBY_LIBRARIES};
    const char *interpreter = mw_vm_interpreter()->path;
    char key[80];

    if (!interpreter)
        return;
    add_text(buffer, "ruby", mw_vm_interpreter()->version);
    add_text(buffer, "interpreter", interpreter[0] ? interpreter : mw_launch.program);
    for (size_t i = 0; i < MW_COUNT(libraries); i++) {
        snprintf(key, sizeof(key), "library.%zu", i);
        add_text(buffer, key, libraries[i]);
    }
    for (unsigned i = 0; i < MW_ACQUIRE(mw_gc_stat_count); i++) {
        snprintf(key, sizeof(key), "gc.%.60s", mw_gc_stats[i].name);
        add_number(buffer, key, MW_LOAD(mw_gc_stats[i].value));
    }
}

void mw_facts_add(struct mw_buffer *buffer, const char *occasion, pid_t pid)
{
    add_text(buffer, "occasion", occasion);
    add_process(buffer, pid);
    add_ledger(buffer);
    add_ruby(buffer);
}
