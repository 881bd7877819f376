#include "output.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void mc_progress(const char *work, uint64_t done, uint64_t total)
{
    static const char *last_work;
    static uint64_t last_percent;
    uint64_t percent = 100 * done / MW_MAX(total, 1);

    if (work == last_work && percent == last_percent)
        return;
    last_work = work;
    last_percent = percent;
    printf("progress %s: %u%%\n", work, (unsigned)MW_MIN(percent, 100));
    fflush(stdout);
}

void mc_fail(const char *format, ...)
{
    va_list arguments;

    fputs("error ", stdout);
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
    exit(2);
}

void mc_finish(const struct mw_buffer *result)
{
    mc_need_memory(!result->failed);
    puts("result");
    fwrite(result->bytes, 1, result->length, stdout);
    exit(fflush(stdout) == 0 ? 0 : 2);
}

void mc_need_memory(bool had_memory)
{
    if (!had_memory)
        mc_fail("there is not enough memory to read it. That takes up to 45 bytes for each block");
}

void *mc_array(size_t count, size_t size)
{
    void *array = calloc(count + 1, size);

    mc_need_memory(array);
    return array;
}
