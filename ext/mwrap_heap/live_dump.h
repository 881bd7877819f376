#ifndef MH_LIVE_DUMP_H
#define MH_LIVE_DUMP_H

#include <pthread.h>
#include <ruby/ruby.h>
#include <stdbool.h>
#include <stdio.h>

/*
 * For mwrap.so, in a fork that has not told Ruby of itself yet, and that ends afterwards.
 * Returns false after filling in `problem`.
 */
__attribute__((visibility("default"))) bool
mwrap_heap_write(int fd, long pid, void (*load_objspace)(void), char *problem, size_t room);

/* Passes on what is written to it. If that fails, it fills in `problem` and ends the process. */
struct mh_relay {
    int output;
    char *problem;
    size_t room;
    int pipe[2];
    pthread_t thread;
};

/* The descriptor to write to, or -1 with errno. */
int mh_relay_start(struct mh_relay *relay);
void mh_relay_finish(const struct mh_relay *relay);

/* The NAME lines. The GC must be disabled. */
void mh_write_names(FILE *out, VALUE threads);

#endif
