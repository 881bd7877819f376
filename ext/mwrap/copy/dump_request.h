/* What mwrap.so passes to mwrap_heap.so, which writes a heap dump. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct mw_dump_request {
    int output;
    long pid;
    void (*load_objspace)(void);
    bool (*write_ledger_lines)(FILE *out); /* NULL with no tracking. False with no memory. */
    bool only_ledger_lines;
    _Atomic uint64_t *writes; /* incremented before and after each write to `output` */
    char *problem;
    size_t problem_size;
};

/*
 * It runs in a copy of the process that has not run rb_thread_atfork, and that exits afterwards.
 * Returns false after filling in `problem`.
 */
typedef bool mw_dump_writer(const struct mw_dump_request *request);
