#include "snapshot/archive.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/guard.h"
#include "base/lock.h"
#include "base/own_thread.h"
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
    uint32_t kept_count;
    int said_error;
    bool said_over_limit;
    bool closed;
} archive;

static uint32_t kept[MW_MAX_KEEP + 1]; /* the files' serial numbers, oldest first */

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
 * Removes one file: the one whose neighbours are closest together, and if possible neither the
 * first nor the last.
 */
static void thin(void)
{
    static char path[PATH_MAX + MW_ARCHIVE_NAME_ROOM];
    uint32_t victim = archive.kept_count > 2 ? 1 : 0;

    for (uint32_t i = 2; i + 1 < archive.kept_count; i++) {
        if (kept[i + 1] - kept[i - 1] < kept[victim + 1] - kept[victim - 1])
            victim = i;
    }
    name_file(path, sizeof(path), kept[victim]);
    unlink(path);
    memmove(&kept[victim], &kept[victim + 1], (--archive.kept_count - victim) * sizeof(*kept));
}

static int write_next(bool at_exit)
{
    struct mw_buffer snapshot = {0};

    if (!mw_settings_path(archive.folder, sizeof(archive.folder), mw_settings.options.out))
        return ENAMETOOLONG;
    mw_snapshot_encode(&snapshot, at_exit ? "exit" : "periodic", NULL);

    int error = snapshot.failed ? ENOMEM : store(&snapshot, ++archive.written);
    mw_buffer_release(&snapshot);
    if (error)
        return error;
    kept[archive.kept_count++] = archive.written;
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

void mw_archive_write(bool at_exit)
{
    mw_lock(&lock);
    if (archive.process != mw_this_process() || archive.started != mw_settings.started)
        archive = (__typeof__(archive)){mw_this_process(), mw_settings.started};
    if (!archive.closed) {
        int error = write_next(at_exit);

        if (error && error != archive.said_error)
            mw_say("could not write a snapshot to %.600s: %s", mw_settings.options.out,
                   strerror(error));
        archive.said_error = error;
        enforce_limit();
        archive.closed = at_exit;
    }
    mw_unlock(&lock);
}

void mw_archive_write_last(void)
{
    uint8_t state = mw_suspend_hooks();

    if (mw_archive_is_on())
        mw_archive_write(true);
    mw_resume_hooks(state);
}

/* The pause starts when a snapshot ends, so slow snapshots never lead to a busy loop. */
static void write_periodically(void)
{
    uint64_t pause = mw_settings.options.every;
    uint64_t started = mw_settings.started;

    for (;;) {
        struct timespec left = {(time_t)(pause / 1000), (long)(pause % 1000) * 1000000};

        while (nanosleep(&left, &left) != 0)
            continue;
        if (!mw_archive_is_on() || mw_settings.started != started)
            return;
        mw_suspend_hooks();
        mw_archive_write(false);
        mw_resume_hooks(MW_THREAD_OWN);
    }
}

void mw_archive_start_timer(void)
{
    static mw_process started_in;
    static uint64_t started_for;

    if (!mw_archive_is_on() || !mw_settings.options.every ||
        (started_in == mw_this_process() && started_for == mw_settings.started))
        return;

    int error = mw_own_thread_start(NULL, write_periodically);
    if (error)
        mw_say("no periodic snapshots: could not start a thread: %s", strerror(error));
    started_in = mw_this_process();
    started_for = mw_settings.started;
}
