#include "scheduler.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>

#include "decoder.h"
#include "no_malloc.h"

/* A thread's stack must also have room for the allocator's thread-local data. */
enum { STACK_SIZE = 256 * 1024, TRIES_BEFORE_SLEEP = 20 };

static struct thread {
    bool is_alive;
    pthread_t id;
    sem_t turn;
    void *stack;
} threads[MR_MAX_THREADS];

static void (*thread_routine)(uint32_t index);
static struct thread *ending;

/* Waits until the thread has exited, since only then are its arena and cache released. */
static void join_ending_thread(void)
{
    if (ending)
        pthread_join(ending->id, NULL);
    ending = NULL;
}

static void *run(void *thread)
{
    sem_wait(&((struct thread *)thread)->turn);
    join_ending_thread();
    thread_routine((uint32_t)((struct thread *)thread - threads));
    return NULL;
}

static void start(struct thread *thread)
{
    pthread_attr_t attributes;

    thread->stack = thread->stack ? thread->stack : mr_map(STACK_SIZE);
    sem_init(&thread->turn, 0, 0);
    pthread_attr_init(&attributes);
    if (!thread->stack || pthread_attr_setstack(&attributes, thread->stack, STACK_SIZE) != 0 ||
        pthread_create(&thread->id, &attributes, run, thread) != 0)
        mr_fail("has more threads than can be started here");
    pthread_attr_destroy(&attributes);
    thread->is_alive = true;
}

static void wait_for_turn(struct thread *thread)
{
    for (unsigned i = 0; i < TRIES_BEFORE_SLEEP; i++) {
        if (sem_trywait(&thread->turn) == 0)
            return;
        sched_yield();
    }
    while (sem_wait(&thread->turn) != 0)
        continue;
}

void mr_switch_thread(uint32_t from, uint32_t to, bool ends, void (*routine)(uint32_t index))
{
    if (!threads[0].is_alive)
        threads[0].is_alive = sem_init(&threads[0].turn, 0, 0) == 0;
    thread_routine = routine;
    if (!threads[to].is_alive)
        start(&threads[to]);
    if (ends) {
        threads[from].is_alive = false;
        ending = &threads[from];
    }
    sem_post(&threads[to].turn);
    if (!ends) {
        wait_for_turn(&threads[from]);
        join_ending_thread();
    }
}
