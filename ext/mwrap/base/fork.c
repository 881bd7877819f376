#include "base/fork.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"

_Atomic uint32_t mw_fork_epoch = 1;

/* The pid that the epoch belongs to. mw_fork_init moves it to a page that is zeroed in a child. */
static pid_t owner_without_page = -1;
static pid_t *owner = &owner_without_page;
static bool kernel_wipes_page;

void mw_fork_init(void)
{
    size_t page_size = (size_t)getpagesize();
    pid_t *page = mw_memory_map(page_size);

    if (page) {
        kernel_wipes_page = madvise(page, page_size, MADV_WIPEONFORK) == 0;
        owner = page;
    }
    *owner = getpid();
}

void mw_fork_notice_by_pid(void)
{
    pid_t pid = getpid();

    if (*owner != pid) {
        *owner = pid;
        MW_STORE(mw_fork_epoch, MW_LOAD(mw_fork_epoch) + 1);
    }
}

uint32_t mw_fork_current_epoch(void)
{
    if (MW_UNLIKELY(*owner == 0))
        mw_fork_notice_by_pid();
    return MW_LOAD(mw_fork_epoch);
}

void mw_fork_notice_before_thread(void)
{
    if (!kernel_wipes_page || *owner == 0)
        mw_fork_notice_by_pid();
}

mw_process mw_this_process(void)
{
    return (uint64_t)mw_fork_current_epoch() << 32 | (uint32_t)getpid();
}
