/* scaling THREADS LIVE_BLOCKS ROUNDS: prints the nanoseconds for a malloc and its free, and RSS. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

enum { MAX_THREADS = 64 };

static size_t live_blocks;
static size_t rounds;

/* The blocks form a list, so that the program needs no other memory. */
static void *fill_and_empty(void *unused)
{
    for (size_t round = 0; round < rounds; round++) {
        void **list = NULL;

        for (size_t i = 0; i < live_blocks; i++) {
            void **block = malloc(24 + 16 * (i % 3));
            *block = list;
            list = block;
        }
        for (void **next; list; list = next) {
            next = *list;
            free(list);
        }
    }
    return unused;
}

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int argc, char **argv)
{
    pthread_t threads[MAX_THREADS];
    size_t count = argc == 4 ? strtoul(argv[1], NULL, 10) : 0;
    struct rusage usage;

    if (count == 0 || count > MAX_THREADS)
        return 2;
    live_blocks = strtoul(argv[2], NULL, 10);
    rounds = strtoul(argv[3], NULL, 10);

    double start = now();
    for (size_t i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, fill_and_empty, NULL);
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    getrusage(RUSAGE_SELF, &usage);
    printf("%f %ld\n", (now() - start) / (double)(live_blocks * rounds), usage.ru_maxrss * 1024);
    return 0;
}
