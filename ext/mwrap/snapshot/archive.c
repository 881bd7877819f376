#include "snapshot/archive.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/guard.h"
#include "base/lock.h"
#include "base/say.h"
#include "base/settings.h"
#include "snapshot/folder_limit.h"
#include "snapshot/snapshot.h"
#include "vm/vm.h"

static struct mw_lock lock;

static struct {
    mw_process process; /* a child starts afresh, and leaves its parent's files alone */
    uint64_t started;
    char folder[PATH_MAX];
    uint32_t written;
    uint32_t ticks;
    uint32_t kept_count;
    int said_error;
    bool said_over_limit;
    bool closed;
} archive;

/* The files, oldest first. */
static struct {
    uint32_t serial;
    uint32_t tick; /* counts only those that are not of a rise, which come in bursts */
    bool is_rise;
} kept[MW_MAX_KEEP + 1];

bool mw_archive_is_on(void)
{
    return mw_settings.options.out[0] && mw_vm.phase > MW_VM_BOOT_QUEUED && mw_is_recording();
}

void mw_archive_name(char *name, long pid, uint64_t started, uint32_t serial)
{
    snprintf(name, MW_ARCHIVE_NAME_ROOM - 1, "%s%ld-%" PRIu64 "-%06" PRIu32 ".%s",
             serial ? "" : ".", pid, started, serial, serial ? "mwrap" : "partial");
}

static void name_file(char *path, size_t room, uint32_t serial)
{
    char name[MW_ARCHIVE_NAME_ROOM];

    mw_archive_name(name, getpid(), archive.started, serial);
    snprintf(path, room, "%s/%s", archive.folder, name);
}

static int store(const struct mw_buffer *snapshot, uint32_t serial)
{
    static char partial[PATH_MAX + MW_ARCHIVE_NAME_ROOM];
    static char whole[PATH_MAX + MW_ARCHIVE_NAME_ROOM];

    mw_make_folders(archive.folder);
    name_file(partial, sizeof(partial), 0);
    name_file(whole, sizeof(whole), serial);

    int error = mw_write_new_file(partial, 0666, snapshot->bytes, snapshot->length);
    if (!error && rename(partial, whole) != 0)
        error = errno;
    if (error)
        unlink(partial);
    return error;
}

/*
 * The oldest of a rise, if there is a later one. Or else the one whose neighbours are closest
 * together, and if possible neither the first nor the last, nor that of the highest rise.
 */
static uint32_t choose_victim(void)
{
    uint32_t victim = 0;
    uint32_t rise = 0;

    for (uint32_t i = 1; i < archive.kept_count; i++) {
        if (kept[i].is_rise && rise)
            return rise;
        if (kept[i].is_rise)
            rise = i;
        else if (i + 1 < archive.kept_count &&
                 (!victim || kept[i + 1].tick - kept[i - 1].tick <
                                 kept[victim + 1].tick - kept[victim - 1].tick))
            victim = i;
    }
    return victim;
}

static void thin(void)
{
    static char path[PATH_MAX + MW_ARCHIVE_NAME_ROOM];
    uint32_t victim = choose_victim();

    name_file(path, sizeof(path), kept[victim].serial);
    unlink(path);
    memmove(&kept[victim], &kept[victim + 1], (--archive.kept_count - victim) * sizeof(*kept));
}

static int write_next(const char *occasion)
{
    struct mw_buffer snapshot = {0};

    if (!mw_settings_path(archive.folder, sizeof(archive.folder), mw_settings.options.out))
        return ENAMETOOLONG;
    mw_snapshot_encode(&snapshot, occasion, NULL);

    int error = snapshot.failed ? ENOMEM : store(&snapshot, ++archive.written);
    mw_buffer_release(&snapshot);
    if (error)
        return error;

    bool is_rise = strcmp(occasion, "rise") == 0;

    archive.ticks += !is_rise;
    kept[archive.kept_count++] = (__typeof__(*kept)){archive.written, archive.ticks, is_rise};
    if (archive.kept_count > mw_settings.options.keep)
        thin();
    return 0;
}

static void enforce_limit(void)
{
    if (mw_folder_limit_enforce() || archive.said_over_limit)
        return;
    mw_say("%.600s stays over its limit of %" PRIu64 " bytes, because the newest snapshot of each "
           "live process is kept. Raise --out-limit.",
           mw_settings.options.out, mw_settings.options.out_limit);
    archive.said_over_limit = true;
}

void mw_archive_write(const char *occasion)
{
    mw_lock(&lock);
    if (archive.process != mw_this_process() || archive.started != mw_settings.started)
        archive = (__typeof__(archive)){mw_this_process(), mw_settings.started};
    if (!archive.closed) {
        int error = write_next(occasion);

        if (error && error != archive.said_error)
            mw_say("could not write a snapshot to %.600s: %s", mw_settings.options.out,
                   strerror(error));
        archive.said_error = error;
        enforce_limit();
        archive.closed = strcmp(occasion, "exit") == 0;
    }
    mw_unlock(&lock);
}

void mw_archive_write_last(void)
{
    uint8_t state = mw_suspend_hooks();

    if (mw_archive_is_on())
        mw_archive_write("exit");
    mw_resume_hooks(state);
}
