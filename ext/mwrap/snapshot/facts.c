#include "snapshot/facts.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/guard.h"
#include "base/memory.h"
#include "base/next.h"
#include "base/settings.h"
#include "base/text.h"
#include "ledger/objects.h"
#include "ledger/peak.h"
#include "ledger/sampling.h"
#include "ledger/tally.h"
#include "locate/locate.h"
#include "objects/sampler.h"
#include "vm/features.h"
#include "vm/gc.h"
#include "vm/library_folders.h"
#include "vm/vm.h"

static void add_word(struct mw_buffer *buffer, const char *word)
{
    mw_buffer_add(buffer, word, strlen(word) + 1);
}

void mw_add_digits(struct mw_buffer *buffer, uint64_t value)
{
    char digits[24];

    snprintf(digits, sizeof(digits), "%" PRIu64, value);
    add_word(buffer, digits);
}

void mw_add_text(struct mw_buffer *buffer, const char *key, const char *value)
{
    add_word(buffer, key);
    add_word(buffer, value);
}

void mw_add_number(struct mw_buffer *buffer, const char *key, uint64_t value)
{
    add_word(buffer, key);
    mw_add_digits(buffer, value);
}

static void add_settings(struct mw_buffer *buffer)
{
    mw_add_number(buffer, "started", mw_settings.started);
    if (mw_settings.rss_at_start)
        mw_add_number(buffer, "rss_at_start", mw_settings.rss_at_start);
    mw_add_number(buffer, "every", mw_settings.options.every);
    mw_add_number(buffer, "launched", (uint64_t)mw_settings.launched_pid);
    mw_add_text(buffer, "program", mw_settings.program);
    mw_add_text(buffer, "folder", mw_settings.folder);
}

static void add_bypasses(struct mw_buffer *buffer)
{
    char names[512] = "";
    struct mw_text text = {names, sizeof(names)};

    for (size_t i = 0; i < MW_MAX_BYPASSES && mw_bypasses[i]; i++)
        mw_text_format(&text, "%s%s", i ? ", " : "", mw_bypasses[i]);
    if (text.length)
        mw_add_text(buffer, "bypassed", names);
}

static void add_ledger(struct mw_buffer *buffer)
{
    struct mw_dropped dropped = mw_tally_dropped();

    mw_add_text(buffer, "mwrap", MW_VERSION);
    mw_add_number(buffer, "late", mw_tracking.began_late);
    mw_add_number(buffer, "peak", mw_peak_bytes());
    mw_add_number(buffer, "peak_time", mw_peak_time());
    mw_add_number(buffer, "runs_left_out", mw_runs_left_out);
    mw_add_number(buffer, "bookkeeping", mw_memory_in_use());
    mw_add_number(buffer, "sample", mw_sample_interval);
    mw_add_number(buffer, "stack", MW_MAX(mw_depths.ruby, 1));
    mw_add_number(buffer, "native", mw_depths.native);
    mw_add_number(buffer, "dropped_blocks", dropped.blocks);
    mw_add_number(buffer, "dropped_bytes", dropped.bytes);
    mw_add_number(buffer, "stacks_left_out", mw_stacks_left_out);
}

static void add_objects(struct mw_buffer *buffer)
{
    const char *problem = mw_sampler_problem();

    mw_add_number(buffer, "objects", mw_sampler_interval());
    mw_add_number(buffer, "objects_lost", mw_objects_lost);
    if (mw_focus_is_on())
        mw_add_number(buffer, "focus", mw_sampler_least_interval());
    if (problem)
        mw_add_text(buffer, "objects_problem", problem);
}

static void add_features(struct mw_buffer *buffer)
{
    char key[32];

    for (enum mw_feature feature = 0; feature < MW_FEATURES; feature++) {
        if (mw_why_off(feature)) {
            snprintf(key, sizeof(key), "off.%s", mw_feature_names[feature]);
            mw_add_text(buffer, key, mw_why_off(feature));
        }
    }
}

static void add_ruby(struct mw_buffer *buffer)
{
    const char *interpreter = mw_vm_interpreter()->path;
    char key[80];

    if (!interpreter)
        return;
    mw_add_text(buffer, "ruby", mw_vm_interpreter()->version);
    mw_add_text(buffer, "interpreter", interpreter[0] ? interpreter : mw_settings.program);
    mw_add_number(buffer, "gc_disabled", mw_gc_was_disabled);
    for (size_t i = 0; mw_library_folder(i); i++) {
        snprintf(key, sizeof(key), "library.%zu", i);
        mw_add_text(buffer, key, mw_library_folder(i));
    }
    for (unsigned i = 0; i < MW_ACQUIRE(mw_gc_stat_count); i++) {
        snprintf(key, sizeof(key), "gc.%.60s", mw_gc_stats[i].name);
        mw_add_number(buffer, key, MW_LOAD(mw_gc_stats[i].value));
    }
}

void mw_facts_add(struct mw_buffer *buffer, const char *occasion, pid_t pid)
{
    mw_add_text(buffer, "occasion", occasion);
    mw_add_process_facts(buffer, pid);
    add_settings(buffer);
    add_ledger(buffer);
    add_objects(buffer);
    add_bypasses(buffer);
    add_features(buffer);
    add_ruby(buffer);
}
