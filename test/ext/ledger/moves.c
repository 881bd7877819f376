/* A walk must see a huge block once, though realloc is moving it. */
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"
#include "ledger/huge.h"

enum { SIZE = 5000000, FAR = 1 << 28 };

static uintptr_t buffer;
static uint32_t site;

struct seen {
    uint64_t bytes;
    uintptr_t destination; /* of a move to make in the middle of the walk */
};

static uint64_t walk(uintptr_t destination);

/* A move to the same address stands for a realloc that fails. */
static void move_to(uintptr_t destination, bool walks_at_each_step)
{
    struct mw_pending_realloc pending;
    uintptr_t old = buffer;

    mw_ledger_begin_realloc(&pending, old, SIZE, 0);
    CHECK(pending.move && (!walks_at_each_step || walk(0) == SIZE));
    mw_move_arrive(pending.move, buffer = destination);
    mw_ledger_end_realloc(&pending, old, destination != old, 0);
    CHECK(!walks_at_each_step || walk(0) == SIZE);
    if (destination != old)
        add(destination, SIZE, site);
    CHECK(!walks_at_each_step || walk(0) == SIZE);
    mw_move_end(pending.move);
}

static void visit(uint32_t own_site, struct mw_live_block block, void *argument)
{
    struct seen *seen = argument;

    seen->bytes += own_site == site ? block.size : 0;
    if (block.address == HEAP + FAR && seen->destination)
        move_to(seen->destination, false);
}

static uint64_t walk(uintptr_t destination)
{
    struct seen seen = {0, destination};

    mw_tally_walk_huge_first(0, visit, &seen);
    return seen.bytes;
}

int main(void)
{
    struct mw_pending_realloc pending;
    int status = -1;

    start_ledger();
    site = site_at(1);
    add(buffer = HEAP, SIZE, site);
    add(HEAP + FAR, 24, site_at(2));
    CHECK_EQUAL(SIZE, walk(HEAP + FAR + FAR));
    CHECK_EQUAL(SIZE, walk(HEAP));

    for (unsigned i = 0; i < 100; i++) {
        move_to(buffer + i % 2 * 16, true);
        CHECK_EQUAL(SIZE, walk(0));
    }
    check_ledger();

    /* A child lacks the thread that would end the move. */
    mw_ledger_begin_realloc(&pending, buffer, SIZE, 0);
    if (fork() == 0)
        _exit(walk(0) != 0);
    wait(&status);
    CHECK_EQUAL(0, status);
    return puts("ok") < 0;
}
