/* Where the gem that this process loaded is. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/elf.h"
#include "base/guard.h"
#include "snapshot/facts.h"

static char own_folder[PATH_MAX];

/* From the folder of mwrap.so to lib/mwrap, which has mwrap.rb beside it. */
static bool find_own_folder(char folder[PATH_MAX])
{
    char *slash = mw_elf_own_folder(folder) ? strrchr(folder, '/') : NULL;

    /* A prebuilt gem has a folder for each minor version of Ruby. */
    if (slash && slash[1] >= '0' && slash[1] <= '9')
        *slash = '\0';
    if (!slash || strlen(folder) + sizeof(".rb") > PATH_MAX)
        return false;

    char *end = folder + strlen(folder);

    memcpy(end, ".rb", sizeof(".rb"));
    bool is_found = access(folder, F_OK) == 0;
    *end = '\0';
    return is_found;
}

/* At load, because the program may change its folder and a deploy may repoint a link. */
__attribute__((constructor)) static void note_own_folder(void)
{
    int saved_errno = errno;
    uint8_t state = mw_suspend_hooks();

    if (!find_own_folder(own_folder))
        own_folder[0] = '\0';
    mw_resume_hooks(state);
    errno = saved_errno;
}

const char *mw_own_folder(void)
{
    return own_folder;
}

bool mw_is_own_file(const char *path)
{
    size_t length = strlen(own_folder);

    if (length == 0 || strncmp(path, own_folder, length) != 0)
        return false;
    return path[length] == '/' || strcmp(path + length, ".rb") == 0 ||
           strcmp(path + length, "_rack.rb") == 0;
}
