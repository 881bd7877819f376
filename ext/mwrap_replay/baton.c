#include "baton.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>

#include "decoder.h"
#include "gauge.h"
#include "own_memory.h"

/* It also holds the allocator's thread-local data. */
enum { STACK_SIZE = 256 * 1024, TRIES_BEFORE_SLEEP = 20 };

static struct runner {
    bool is_alive;
    pthread_t thread;
    sem_t turn;
    void *stack;
} runners[MR_MAX_THREADS];

static void (*thread_routine)(uint32_t place);
static struct runner *ending;

/* Its arena and its cache are only given up once it has really gone. */
static void join_ending_thread(void)
{
    if (ending)
        pthread_join(ending->thread, NULL);
    ending = NULL;
}

static void *run(void *runner)
{
    sem_wait(&((struct runner *)runner)->turn);
    join_ending_thread();
    thread_routine((uint32_t)((struct runner *)runner - runners));
    return NULL;
}

static void start(struct runner *runner)
{
    pthread_attr_t attributes;

    runner->stack = runner->stack ? runner->stack : mr_map(STACK_SIZE);
    sem_init(&runner->turn, 0, 0);
    pthread_attr_init(&attributes);
    if (!runner->stack || pthread_attr_setstack(&attributes, runner->stack, STACK_SIZE) != 0 ||
        pthread_create(&runner->thread, &attributes, run, runner) != 0)
        mr_fail("has more threads than can be started here");
    pthread_attr_destroy(&attributes);
    runner->is_alive = true;
}

static void wait_for_turn(struct runner *runner)
{
    for (unsigned i = 0; i < TRIES_BEFORE_SLEEP; i++) {
        if (sem_trywait(&runner->turn) == 0)
            return;
        sched_yield();
    }
    while (sem_wait(&runner->turn) != 0)
        continue;
}

void mr_baton_pass(uint32_t from, uint32_t to, bool ends, void (*routine)(uint32_t place))
{
    if (!runners[0].is_alive)
        runners[0].is_alive = sem_init(&runners[0].turn, 0, 0) == 0;
    thread_routine = routine;
    if (!runners[to].is_alive)
        start(&runners[to]);
    if (ends) {
        runners[from].is_alive = false;
        ending = &runners[from];
    }
    sem_post(&runners[to].turn);
    if (!ends) {
        wait_for_turn(&runners[from]);
        join_ending_thread();
    }
}
