#include "base/say.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/descriptor.h"

static struct mw_file_identity standard_error;

void mw_say_init(void)
{
    standard_error = mw_file_identity(STDERR_FILENO);
}

void mw_say_text(const struct mw_text *text)
{
    int saved_errno = errno;

    if (mw_descriptor_is_safe(STDERR_FILENO, standard_error))
        mw_write_all(STDERR_FILENO, text->bytes, text->length);
    errno = saved_errno;
}

void mw_say(const char *format, ...)
{
    char message[MW_MESSAGE_SIZE];
    char buffer[MW_MESSAGE_SIZE];
    struct mw_text line = {buffer, sizeof(buffer), .escaping = true};
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    mw_text_format(&line, "mwrap: ");
    mw_text_add(&line, message, strlen(message));
    mw_text_end_line(&line);
    mw_say_text(&line);
}

void mw_assertion_failed(const char *what, const char *file, int line)
{
    static char message[MW_MESSAGE_SIZE];

    snprintf(message, sizeof(message), "mwrap: %s:%d: assertion failed: %s\n", file, line, what);
    mw_write_all(STDERR_FILENO, message, strlen(message));
    abort();
}
