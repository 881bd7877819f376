#include "scan/search.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/memory.h"
#include "ledger/sites.h"
#include "scan/roots.h"
#include "snapshot/snapshot.h"

enum { PEEKS_PER_SITE = 3, PEEK_BYTES = 64 };

struct peek {
    uint64_t loss; /* the number of its site's record in LOST */
    uint64_t address;
    uint64_t size;
    char bytes[PEEK_BYTES];
};

static void add_up(struct mw_loss *by_site, const struct mw_blocks *blocks)
{
    for (uint32_t number = 1; number <= blocks->count; number++) {
        const struct mw_scanned_block *block = &blocks->all[number];
        struct mw_loss *loss = &by_site[block->site];

        if (block->mark == MW_LOST) {
            loss->direct_bytes += block->size;
            loss->direct_blocks++;
        } else if (block->mark == MW_LOST_INDIRECTLY) {
            loss->indirect_bytes += block->size;
            loss->indirect_blocks++;
        }
    }
}

static void add_peeks(struct mw_buffer *findings, const struct mw_loss *by_site,
                      const struct mw_blocks *blocks)
{
    uint8_t *taken = mw_memory_map(mw_sites_end());

    findings->failed |= !taken;
    for (uint32_t number = 1; taken && number <= blocks->count; number++) {
        const struct mw_scanned_block *block = &blocks->all[number];

        if (block->mark != MW_REACHED && taken[block->site] < PEEKS_PER_SITE) {
            struct peek peek = {by_site[block->site].record, block->start, block->size};

            memcpy(peek.bytes, (const void *)block->start, MW_MIN(peek.size, sizeof(peek.bytes)));
            mw_buffer_add(findings, &peek, sizeof(peek));
            taken[block->site]++;
        }
    }
}

static void encode_findings(struct mw_buffer *findings, const struct mw_blocks *blocks,
                            unsigned unsettled_threads, bool peeks)
{
    struct mw_losses losses = {mw_memory_map(mw_sites_end() * sizeof(struct mw_loss)),
                               unsettled_threads};
    struct mw_buffer snapshot = {0};

    if (losses.by_site) {
        add_up(losses.by_site, blocks);
        mw_snapshot_encode(&snapshot, "scan", &losses);
    }
    findings->failed = !losses.by_site || snapshot.failed;
    mw_buffer_add(findings, &(uint64_t){snapshot.length}, sizeof(uint64_t));
    mw_buffer_add(findings, snapshot.bytes, snapshot.length);
    if (peeks && losses.by_site)
        add_peeks(findings, losses.by_site, blocks);
}

/*
 * The copy's handler for faults while it reads. A block may have a guard page in it, and a mapped
 * file may have been truncated.
 */
static void make_readable(int signal, siginfo_t *fault, void *context)
{
    size_t page_size = (size_t)getpagesize();
    char *page = (char *)fault->si_addr - (uintptr_t)fault->si_addr % page_size;
    static const char *last_page;

    (void)context;
    if (signal == SIGSEGV && page != last_page && mprotect(page, page_size, PROT_READ) == 0)
        last_page = page;
    else if (syscall(SYS_mmap, page, page_size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) <= 0)
        _exit(EFAULT);
}

static void survive_faults(void)
{
    struct sigaction action = {.sa_sigaction = make_readable, .sa_flags = SA_SIGINFO};

    sigemptyset(&action.sa_mask);
    sigaddset(&action.sa_mask, SIGSEGV);
    sigaddset(&action.sa_mask, SIGBUS);
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGBUS, &action, NULL);
    sigprocmask(SIG_UNBLOCK, &action.sa_mask, NULL);
}

int mw_search(const struct mw_freeze *freeze, void *argument)
{
    const struct mw_search *search = argument;
    struct mw_buffer findings = {0};
    struct mw_marker marker;

    /* Otherwise a connection that the program closes would stay open until the scan ends. */
    mw_close_all_but(search->result);
    survive_faults();
    if (!mw_marker_init(&marker))
        return ENOMEM;

    int error = mw_mark_roots(&marker, freeze, search->stack_floor);
    if (error)
        return error;
    mw_marker_finish(&marker);
    encode_findings(&findings, &marker.blocks, mw_freeze_count_unsettled(freeze), search->peeks);
    return findings.failed ? ENOMEM : mw_write_all(search->result, findings.bytes, findings.length);
}
