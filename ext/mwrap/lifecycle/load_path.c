#include "lifecycle/load_path.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/elf.h"
#include "vm/ruby_api.h"

static bool holds(const char *folder, const char *file)
{
    char path[PATH_MAX];
    return snprintf(path, sizeof(path), "%s/%s", folder, file) < (int)sizeof(path) &&
           access(path, R_OK) == 0;
}

static void append(const char *folder)
{
    rb_ary_push(rb_gv_get("$LOAD_PATH"), rb_filesystem_str_new_cstr(folder));
}

/* From ROOT/extensions/PLATFORM/VERSION/NAME to the gem's lib folder. */
static bool append_lib_of_gem(const char *extensions)
{
    static const char *const gem_folders[] = {"gems/" /* RubyGems */, "" /* Bundler, from git */};
    const char *name = strrchr(extensions, '/');

    for (size_t i = 0; name && i < MW_COUNT(gem_folders); i++) {
        char guess[PATH_MAX];
        char lib[PATH_MAX];

        if (snprintf(guess, sizeof(guess), "%s/../../../../%s%s/lib", extensions, gem_folders[i],
                     name + 1) < (int)sizeof(guess) &&
            realpath(guess, lib) && holds(lib, "mwrap.rb")) {
            append(lib);
            return true;
        }
    }
    return false;
}

void mw_load_path_extend(void)
{
    char folder[PATH_MAX];
    char *slash = mw_elf_own_folder(folder) ? strrchr(folder, '/') : NULL;

    /* A prebuilt gem has a folder for each minor version of Ruby. */
    if (slash && slash[1] >= '0' && slash[1] <= '9') {
        *slash = '\0';
        slash = strrchr(folder, '/');
    }
    if (!slash || strcmp(slash, "/mwrap") != 0)
        return;
    *slash = '\0';
    if (holds(folder, "mwrap.rb") || append_lib_of_gem(folder))
        append(folder);
}
