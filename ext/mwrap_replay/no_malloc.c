#include "no_malloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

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
