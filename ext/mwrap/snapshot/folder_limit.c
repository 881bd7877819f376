#include "snapshot/folder_limit.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/procfs.h"
#include "base/settings.h"
#include "base/sort.h"
#include "snapshot/archive.h"
#include "snapshot/snapshot.h"

/* A process on another host has ended if it is this late with a periodic snapshot. */
enum { MISSED_SNAPSHOTS = 3, SILENT_MILLISECONDS = 10 * 60 * 1000 };

/* A report counts a worker that ended this shortly before its master. See cohort.rb. */
enum { SHUTDOWN_MILLISECONDS = 60 * 1000 };

/* In the order of removal. */
enum rank { OF_ENDED_PROCESS, OLDER, NEWEST_OF_JUST_ENDED, NEWEST };

struct file {
    long pid;
    uint64_t started;
    uint32_t serial;
    enum rank rank;
    uint64_t modified; /* nanoseconds since 1970 */
    uint64_t size;
};

struct listing {
    struct mw_buffer files;
    uint64_t size;
    int folder;
    size_t pid_offset; /* where `%p` is in a subfolder's name */
    long pid;          /* of the subfolder that is being listed, or 0 */
};

static char path[PATH_MAX + MW_ARCHIVE_NAME_ROOM];

static bool name_folder(char *folder, long pid)
{
    return mw_settings_path_of(folder, PATH_MAX, mw_settings.options.out, pid);
}

static const char *path_of(const struct file *file)
{
    if (!name_folder(path, file->pid))
        return "";

    char *name = path + strlen(path);
    *name++ = '/';
    mw_archive_name(name, file->pid, file->started, file->serial);
    return path;
}

/* Accepts only a name that the archive would write, byte for byte. */
static bool parse_name(const char *name, struct file *file)
{
    char expected[MW_ARCHIVE_NAME_ROOM];
    char *rest;

    file->pid = strtol(name, &rest, 10);
    if (file->pid <= 0 || file->pid > INT_MAX || *rest != '-')
        return false;
    file->started = strtoull(rest + 1, &rest, 10);
    if (*rest != '-')
        return false;
    file->serial = (uint32_t)strtoul(rest + 1, NULL, 10);
    mw_archive_name(expected, file->pid, file->started, file->serial);
    return strcmp(name, expected) == 0;
}

static void add_file(const char *name, void *argument)
{
    struct listing *listing = argument;
    struct file file = {0};
    struct stat status;

    if (!parse_name(name, &file) || (listing->pid && file.pid != listing->pid) ||
        fstatat(listing->folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISREG(status.st_mode))
        return;
    file.modified = (uint64_t)status.st_mtim.tv_sec * 1000000000 + (uint64_t)status.st_mtim.tv_nsec;
    file.size = (uint64_t)MW_MAX(status.st_size, status.st_blocks * 512);
    listing->size += file.size;
    mw_buffer_add(&listing->files, &file, sizeof(file));
}

static void list(struct listing *listing, void (*visit)(const char *name, void *argument))
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (folder < 0)
        return;
    listing->folder = folder;
    mw_each_name_in(folder, visit, listing);
    close(folder);
}

static void add_subfolder(const char *name, void *argument)
{
    struct listing *listing = argument;
    size_t length = strlen(name);

    if (length <= listing->pid_offset)
        return;
    listing->pid = strtol(name + listing->pid_offset, NULL, 10);
    if (listing->pid <= 0 || !name_folder(path, listing->pid))
        return;

    /* Another name with the same number, such as a copy's, must not list the folder again. */
    for (const char *part = path; (part = strchr(part, '/'));) {
        if (!strncmp(++part, name, length) && (!part[length] || part[length] == '/')) {
            list(listing, add_file);
            return;
        }
    }
}

/* With `%p` in the pattern, the folders of two pids first differ where it stands. */
static void list_all(struct listing *listing)
{
    static char other[PATH_MAX];
    size_t same = 0;

    if (!name_folder(path, 1) || !name_folder(other, 2))
        return;
    while (path[same] && path[same] == other[same])
        same++;
    if (!path[same]) {
        list(listing, add_file);
        return;
    }

    char *slash = memrchr(path, '/', same);
    if (slash) {
        listing->pid_offset = same - (size_t)(slash + 1 - path);
        slash[1] = '\0';
        list(listing, add_subfolder);
    }
}

static bool newest_first_by_process(const void *first, const void *second)
{
    const struct file *a = first;
    const struct file *b = second;

    if (a->pid != b->pid)
        return a->pid < b->pid;
    return a->started != b->started ? a->started > b->started : a->serial > b->serial;
}

static bool first_to_remove(const void *first, const void *second)
{
    const struct file *a = first;
    const struct file *b = second;

    if (a->rank != b->rank)
        return a->rank < b->rank;
    return a->modified != b->modified ? a->modified < b->modified : newest_first_by_process(b, a);
}

/* The start of one snapshot. Two NULs follow it, so that a walk of its words always ends. */
static char head[4 * PATH_MAX];

static bool read_head(const struct file *file)
{
    static const char start[] = MW_SNAPSHOT_MAGIC "PROC";

    memset(head, 0, sizeof(head));
    mw_proc_read_start(AT_FDCWD, path_of(file), head, sizeof(head) - 2);
    return memcmp(head, start, sizeof(start) - 1) == 0;
}

static const char *fact(const char *wanted)
{
    const char *key = head + strlen(MW_SNAPSHOT_MAGIC "PROC") + sizeof(uint64_t);

    while (*key) {
        const char *value = key + strlen(key) + 1;

        if (strcmp(key, wanted) == 0)
            return value;
        key = value + strlen(value) + 1;
    }
    return "";
}

/* `local_pid` is the last pid that was seen on this host. An earlier process with it has ended. */
static bool has_ended(const struct file *newest, long *local_pid)
{
    char host[HOST_NAME_MAX + 1] = "";

    if (!read_head(newest))
        return false;
    gethostname(host, sizeof(host) - 1);

    bool exited = strcmp(fact("occasion"), "exit") == 0;
    if (strcmp(fact("host"), host) != 0) {
        uint64_t every = strtoull(fact("every"), NULL, 10);
        uint64_t due = newest->modified / 1000000 + MISSED_SNAPSHOTS * every + SILENT_MILLISECONDS;

        return exited || (every && mw_unix_milliseconds() > due);
    }

    bool replaced = *local_pid == newest->pid;
    *local_pid = newest->pid;
    if (newest->pid == getpid())
        return newest->started != mw_settings.started;
    return exited || replaced || (kill((pid_t)newest->pid, 0) != 0 && errno == ESRCH);
}

static void rank(struct file *files, size_t count)
{
    uint64_t recently = mw_unix_milliseconds() - SHUTDOWN_MILLISECONDS;
    long local_pid = 0;
    bool ended = false;

    mw_sort(files, count, sizeof(*files), &(struct file){0}, newest_first_by_process);
    for (size_t i = 0; i < count; i++) {
        bool is_newest =
            i == 0 || files[i].pid != files[i - 1].pid || files[i].started != files[i - 1].started;

        if (is_newest)
            ended = has_ended(&files[i], &local_pid);
        if (ended && is_newest && files[i].modified / 1000000 >= recently)
            files[i].rank = NEWEST_OF_JUST_ENDED;
        else if (ended)
            files[i].rank = OF_ENDED_PROCESS;
        else
            files[i].rank = is_newest ? NEWEST : OLDER;
    }
    mw_sort(files, count, sizeof(*files), &(struct file){0}, first_to_remove);
}

/* Whether the file is gone. Another process may have removed it first. */
static bool remove_snapshot(const struct file *file)
{
    if (read_head(file))
        unlink(path);
    return access(path, F_OK) != 0;
}

bool mw_folder_limit_enforce(void)
{
    uint64_t limit = mw_settings.options.out_limit;
    struct listing listing = {0};

    if (!limit)
        return true;
    list_all(&listing);
    /* In a partial list, a process's newest file may be missing. */
    if (listing.size > limit && !listing.files.failed) {
        struct file *files = (struct file *)listing.files.bytes;
        size_t count = listing.files.length / sizeof(*files);

        rank(files, count);
        for (size_t i = 0; i < count && files[i].rank != NEWEST && listing.size > limit; i++) {
            if (remove_snapshot(&files[i]))
                listing.size -= files[i].size;
        }
    }
    mw_buffer_release(&listing.files);
    return listing.size <= limit;
}
