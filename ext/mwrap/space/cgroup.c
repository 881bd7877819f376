#include "space/cgroup.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/procfs.h"

/* What differs between v2, which is first, and v1. */
static const struct names {
    const char *root;
    const char *line; /* how its line in /proc/self/cgroup goes on after the hierarchy's number */
    const char *limit;
    const char *usage;
    const char *inactive_file;
    const char *active_file;
    const char *mapped_file;
    const char *anonymous;
    const char *cache;
} versions[] = {
    {"/sys/fs/cgroup", "::", "memory.max", "memory.current", "\ninactive_file ", "\nactive_file ",
     "\nfile_mapped ", "\nanon ", "\nfile "},
    {"/sys/fs/cgroup/memory", "memory:", "memory.limit_in_bytes", "memory.usage_in_bytes",
     "\ntotal_inactive_file ", "\ntotal_active_file ", "\ntotal_mapped_file ", "\ntotal_rss ",
     "\ntotal_cache "},
};

static void read_file(const struct mw_cgroup *cgroup, const char *name, char *text, size_t room)
{
    int folder = mw_proc_open(cgroup->folder);

    mw_proc_read_start(folder, name, text, room);
    mw_proc_close(folder);
}

/* 0 for a missing file, and for "max". */
static uint64_t read_number(const struct mw_cgroup *cgroup, const char *name)
{
    char digits[32];

    read_file(cgroup, name, digits, sizeof(digits));
    return strtoull(digits, NULL, 10);
}

static uint64_t number_after(const char *text, const char *key)
{
    const char *found = strstr(text, key);

    return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

/* Mapped files are the programs that are running, so dropping them would only make them thrash. */
static uint64_t droppable_cache(const struct mw_cgroup *cgroup)
{
    const struct names *names = &versions[cgroup->is_v1];
    char stat[4096] = "\n";

    read_file(cgroup, "memory.stat", stat + 1, sizeof(stat) - 1);

    uint64_t cache =
        number_after(stat, names->inactive_file) + number_after(stat, names->active_file);
    return cache - MW_MIN(cache, number_after(stat, names->mapped_file));
}

uint64_t mw_cgroup_room(const struct mw_cgroup *cgroup, uint64_t enough)
{
    if (!cgroup->limit)
        return UINT64_MAX;

    uint64_t used = read_number(cgroup, versions[cgroup->is_v1].usage);
    if (used > cgroup->limit || cgroup->limit - used < enough)
        used -= MW_MIN(used, droppable_cache(cgroup));
    return cgroup->limit - MW_MIN(used, cgroup->limit);
}

/* In a container, the process's path may not exist, and the root is the container's own cgroup. */
static void search_upwards(struct mw_cgroup *tightest, bool is_v1, const char *membership)
{
    const struct names *names = &versions[is_v1];
    const char *line = strstr(membership, names->line);
    const char *path = line ? line + strlen(names->line) : "";
    struct mw_cgroup cgroup = {.is_v1 = is_v1};
    char *root_end = stpcpy(cgroup.folder, names->root);

    memcpy(root_end, path,
           MW_MIN(strcspn(path, "\n"), sizeof(cgroup.folder) - strlen(names->root) - 1));
    for (char *end = root_end + strlen(root_end); end; end = strrchr(root_end, '/')) {
        *end = '\0';
        cgroup.limit = read_number(&cgroup, names->limit);
        /* v1 writes "no limit" as a number just below 2**63. */
        if (cgroup.limit < 1ULL << 62 &&
            mw_cgroup_room(&cgroup, UINT64_MAX) < mw_cgroup_room(tightest, UINT64_MAX))
            *tightest = cgroup;
        if (!tightest->folder[0] && read_number(&cgroup, names->usage)) {
            *tightest = cgroup;
            tightest->limit = 0;
        }
    }
}

void mw_cgroup_find(struct mw_cgroup *tightest)
{
    char membership[4096];

    tightest->limit = 0;
    tightest->folder[0] = '\0';
    mw_proc_read_start(AT_FDCWD, "/proc/self/cgroup", membership, sizeof(membership));
    search_upwards(tightest, false, membership);
    search_upwards(tightest, true, membership);
}

struct mw_cgroup_use mw_cgroup_use(const struct mw_cgroup *cgroup)
{
    const struct names *names = &versions[cgroup->is_v1];
    char stat[4096] = "\n";

    if (!cgroup->folder[0])
        return (struct mw_cgroup_use){0};
    read_file(cgroup, "memory.stat", stat + 1, sizeof(stat) - 1);
    return (struct mw_cgroup_use){read_number(cgroup, names->usage),
                                  number_after(stat, names->anonymous),
                                  number_after(stat, names->cache),
                                  cgroup->is_v1 ? number_after(stat, "\ntotal_swap ")
                                                : read_number(cgroup, "memory.swap.current")};
}
