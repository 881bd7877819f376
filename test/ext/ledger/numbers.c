/* Threads that intern the same sites and stacks while the tables grow must get the same numbers. */
#include <pthread.h>

#include "check.h"
#include "ledger/stacks.h"

enum { THREADS = 3, KEYS = 30000 };

static struct numbers {
    uint32_t place;
    uint32_t node;
    uint32_t detail;
} seen[THREADS][KEYS];

static struct numbers intern(unsigned key)
{
    uint32_t place = site_at((int)key);
    uint32_t node = mw_node_intern(0, mw_frame_intern(place, 0));

    return (struct numbers){place, node, mw_site_for_detail((struct mw_detail){place, node})};
}

/* Each new key is followed by an old one, so that there are searches during every growth. */
static void *work(void *argument)
{
    struct numbers *own = argument;
    uint64_t random = (uint64_t)(own - seen[0]);

    mw_suspend_hooks();
    for (unsigned key = 0; key < KEYS; key++) {
        unsigned old = next_random(&random) % (key + 1);

        own[key] = intern(key);
        CHECK_EQUAL(own[old].detail, intern(old).detail);
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];

    start_ledger();
    for (unsigned i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, seen[i]);
    for (unsigned i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (unsigned key = 0; key < KEYS; key++) {
        struct numbers first = seen[0][key];

        for (unsigned i = 1; i < THREADS; i++)
            CHECK_EQUAL(first.detail, seen[i][key].detail);
        CHECK_EQUAL(key, mw_site(first.place)->key.position);
        CHECK_EQUAL(first.node, mw_site(first.detail)->detail.ruby);
        CHECK_EQUAL(first.place, mw_stack_frame(mw_stack_node(first.node).frame).site);
    }
    CHECK_EQUAL(KEYS, mw_node_count());
    CHECK_EQUAL(MW_FIRST_SITE + 2 * KEYS, mw_sites_end());
    check_ledger();
    return puts("ok") < 0;
}
