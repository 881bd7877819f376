#include "gauge.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

uint64_t mr_resident_bytes(void)
{
    static int statm = -1;
    static uint64_t baseline;
    char text[128] = "";
    char *rest;

    if (statm < 0)
        statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (pread(statm, text, sizeof(text) - 1, 0) <= 0)
        mr_fail("cannot be replayed: /proc/self/statm cannot be read");
    strtoull(text, &rest, 10);

    uint64_t pages = strtoull(rest, &rest, 10);
    pages -= strtoull(rest, NULL, 10);
    baseline = baseline ? baseline : pages;
    return pages > baseline ? (pages - baseline) * (uint64_t)getpagesize() : 0;
}

uint64_t mr_nanoseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void mr_print(const char *format, ...)
{
    char line[4608];
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(line, sizeof(line) - 1, format, arguments);
    va_end(arguments);
    length = length < (int)sizeof(line) - 2 ? length : (int)sizeof(line) - 2;
    line[length++] = '\n';
    if (write(STDOUT_FILENO, line, (size_t)length) != length)
        _exit(2);
}

void mr_fail(const char *problem)
{
    mr_print("error %s", problem);
    _exit(2);
}
