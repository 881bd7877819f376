/* Threads that allocate in shared regions and free each other's blocks, beside a reader. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

enum { THREADS = 4, WAVES = 3, SLOTS = 20000, STEPS = 120000, SIZE = 24, SITES = 600, FORKS = 60 };
enum slot_state { FREE, CHANGING, LIVE };

static _Atomic enum slot_state slots[SLOTS];
static _Atomic uint64_t allocations;
static _Atomic unsigned running;

static uintptr_t address_of(unsigned slot)
{
    return HEAP + slot * 32;
}

/* A thread mostly keeps to its own quarter, and at times strays into the others' regions. */
static void *work(void *argument)
{
    uint64_t random = (uintptr_t)argument;
    unsigned quarter = (unsigned)(random % THREADS) * (SLOTS / THREADS);

    mw_suspend_hooks();
    for (unsigned i = 0; i < STEPS; i++) {
        bool strays = i / 10000 % 2 || next_random(&random) % 5000 == 0;
        unsigned slot = next_random(&random) % (strays ? SLOTS : SLOTS / THREADS);
        slot += strays ? 0 : quarter;

        enum slot_state was = atomic_exchange(&slots[slot], CHANGING);
        if (was == FREE) {
            add(address_of(slot), SIZE, site_at((int)(next_random(&random) % SITES)));
            allocations++;
            slots[slot] = LIVE;
        } else if (was == LIVE) {
            mw_ledger_remove(address_of(slot), 0);
            slots[slot] = FREE;
        }
    }
    running--;
    return NULL;
}

static void check_child_can_go_on(void)
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        uint32_t site = site_at(-1);

        alarm(60);
        check_ledger();
        for (unsigned slot = 0; slot < SLOTS; slot++) {
            mw_ledger_remove(address_of(slot), 0);
            add(address_of(slot), SIZE, site);
            add(HEAP + ((uintptr_t)1 << 30) + slot * 32, SIZE, site);
        }
        CHECK_EQUAL(2 * SLOTS, mw_tally_site(site).live_blocks);
        check_ledger();
        _exit(0);
    }
    CHECK_EQUAL(child, waitpid(child, &status, 0));
    CHECK_EQUAL(0, status);
}

static void read_while_running(void)
{
    static unsigned forks;

    for (uint32_t turn = 0; running > 0; turn++) {
        struct mw_tally tally = mw_tally_site(site_at((int)(turn % SITES)));
        struct mw_totals totals = mw_tally_totals();

        CHECK_EQUAL(tally.live_blocks * SIZE, tally.live_bytes);
        CHECK(tally.frees <= tally.allocations);
        CHECK(totals.allocated - totals.freed <= SLOTS * SIZE);
        if (forks++ < FORKS)
            check_child_can_go_on();
        if (turn % 16 == 0)
            check_ledger();
        usleep(500);
    }
}

int main(void)
{
    pthread_t threads[THREADS];
    uint64_t live = 0;

    start_ledger();
    for (uintptr_t wave = 0; wave < WAVES; wave++) {
        running = THREADS;
        for (uintptr_t i = 0; i < THREADS; i++)
            pthread_create(&threads[i], NULL, work, (void *)(wave * THREADS + i));
        read_while_running();
        for (unsigned i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
    }
    for (unsigned slot = 0; slot < SLOTS; slot++)
        live += slots[slot] == LIVE;
    CHECK_EQUAL(allocations * SIZE, mw_tally_totals().allocated);
    CHECK_EQUAL((allocations - live) * SIZE, mw_tally_totals().freed);
    for (int line = 0; line < SITES; line++)
        live -= mw_tally_site(site_at(line)).live_blocks;
    CHECK_EQUAL(0, live);
    check_ledger();
    return puts("ok") < 0;
}
