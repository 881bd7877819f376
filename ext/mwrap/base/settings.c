#include "base/settings.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/guard.h"

struct mw_settings mw_settings;

/* Before libc has set `environ`, it lies after argc and argv, where the kernel put it. */
static char **environment(void)
{
    extern long *__libc_stack_end;

    return environ ? environ : (char **)(__libc_stack_end + 1 + *__libc_stack_end + 1);
}

/* Not getenv: bash defines its own, which does not work before bash's main has run. */
const char *mw_environment_variable(const char *name)
{
    size_t length = strlen(name);

    for (char **entry = environment(); *entry; entry++) {
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    }
    return "";
}

void mw_settings_note_place(void)
{
    gethostname(mw_settings.host, sizeof(mw_settings.host) - 1);
    if (!getcwd(mw_settings.folder, sizeof(mw_settings.folder)))
        mw_settings.folder[0] = '\0';
}

bool mw_settings_path(char *path, size_t room, const char *pattern)
{
    return mw_settings_path_of(path, room, pattern, getpid());
}

bool mw_settings_path_of(char *path, size_t room, const char *pattern, long pid)
{
    bool is_relative = pattern[0] != '/' && mw_settings.folder[0];
    size_t length = is_relative ? (size_t)snprintf(path, room, "%s/", mw_settings.folder) : 0;

    return length < room && mw_expand_path(path + length, room - length, pattern, pid);
}

bool mw_settings_listens(void)
{
    unsigned listen = mw_settings.options.listen;

    return mw_is_recording() && (listen == MW_NOT_GIVEN ? mw_settings.launched_pid != 0 : listen);
}

bool mw_is_launched_process(void)
{
    return mw_settings.launched_pid == getpid();
}

bool mw_dump_was_asked_for(void)
{
    return mw_settings.options.dump_path[0] || mw_settings.options.dump_fd >= 0;
}
