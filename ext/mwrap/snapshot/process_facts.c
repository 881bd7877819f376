#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/procfs.h"
#include "snapshot/facts.h"

const char *mw_read_title(char *text, size_t room)
{
    size_t length = mw_proc_read_start(AT_FDCWD, "/proc/self/cmdline", text, room);

    while (length > 0 && (text[length - 1] == '\0' || text[length - 1] == ' '))
        text[--length] = '\0';
    while (length-- > 0) {
        if (!text[length])
            text[length] = ' ';
    }
    return text;
}

void mw_add_process_facts(struct mw_buffer *buffer, pid_t pid)
{
    char text[PATH_MAX] = "";

    gethostname(text, sizeof(text) - 1);
    mw_add_text(buffer, "host", text);
    mw_add_number(buffer, "pid", (uint64_t)pid);
    mw_add_number(buffer, "time", mw_unix_milliseconds());
    mw_add_text(buffer, "title", mw_read_title(text, sizeof(text)));

    uint64_t rss = mw_proc_rss();
    if (rss)
        mw_add_number(buffer, "rss", rss);

    ssize_t length = readlink("/proc/self/exe", text, sizeof(text) - 1);
    text[MW_MAX(length, 0)] = '\0';
    mw_add_text(buffer, "executable", text);
}
