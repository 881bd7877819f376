/* Reads /proc with raw system calls, to avoid malloc and thread cancellation points. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

/* Opens read-only. Returns -1 and sets errno on failure. */
int mw_proc_open(const char *path);
void mw_proc_close(int fd);
bool mw_proc_read_at(int fd, void *bytes, size_t size, uint64_t offset);

/* Reads what fits, with a NUL after it, and returns its length: 0 if the file cannot be read. */
size_t mw_proc_read_start(int folder, const char *path, char *text, size_t room);

/* The same for a file of one thread. `tasks` is the process's /proc/self/task. */
void mw_proc_read_thread(int tasks, pid_t id, const char *name, char *text, size_t room);

/*
 * Fills an empty buffer with the lines that `keep` wants, and a NUL. `end` is at the line's
 * newline. Returns 0 or an errno.
 */
typedef bool mw_line_filter(const char *line, const char *end);
int mw_proc_read_lines(const char *path, mw_line_filter *keep, struct mw_buffer *text);

const char *mw_proc_after_words(const char *text, unsigned words);

/* This process's resident bytes, or 0 if /proc is missing. */
uint64_t mw_proc_rss(void);

/* The most that it has had since its exec, or 0. */
uint64_t mw_proc_peak_rss(void);

/*
 * Reads this process's memory without faulting, even if another thread unmaps it. `memory` is
 * /proc/self/mem, or -1: a process that has changed its user may not open that file.
 */
bool mw_peek(int memory, uintptr_t address, void *bytes, size_t size);
