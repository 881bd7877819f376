/* Names the allocators whose heaps cannot be read. */
#include <string.h>
#include <unistd.h>

#include "../file/libraries.h"
#include "heaps.h"

static const struct {
    const char *name;
    const char *file; /* the start of its library's name */
    const char *text; /* in one of its messages, or NULL */
} allocators[] = {
    {"jemalloc", "libjemalloc", "<jemalloc>"},
    {"tcmalloc", "libtcmalloc", "tcmalloc: "},
    {"mimalloc", "libmimalloc", "mimalloc: "},
    {"musl's", "ld-musl-", "MUSL_LOCPATH"},
    {"AddressSanitizer's", "libasan.", "AddressSanitizer"},
    {"ThreadSanitizer's", "libtsan.", "ThreadSanitizer"},
    {"LeakSanitizer's", "liblsan."},
    {"Valgrind's", "vgpreload_memcheck"},
    {"tbbmalloc", "libtbbmalloc_proxy"},
    {"snmalloc", "libsnmalloc"},
    {"hardened_malloc", "libhardened_malloc"},
    {"Scudo", "libclang_rt.scudo"},
};

const char *mc_loaded_allocator(void)
{
    for (size_t file = 0; file < mc_core.file_count; file++) {
        const char *name = basename(mc_core.files[file].path);

        for (size_t i = 0; i < MW_COUNT(allocators); i++) {
            if (strstr(name, allocators[i].file) == name)
                return allocators[i].name;
        }
    }
    return NULL;
}

const char *mc_linked_allocator(void)
{
    enum { PIECE_SIZE = 1 << 20, OVERLAP = 32 };
    static char piece[PIECE_SIZE + OVERLAP];
    struct mc_library program = mc_library_at(mc_core.program);
    int file = mc_library_open(&program);
    const char *found = NULL;
    ssize_t size;

    if (file < 0)
        return NULL;
    for (off_t at = 0; !found && (size = pread(file, piece, sizeof(piece), at)) > 0;
         at += PIECE_SIZE) {
        for (size_t i = 0; !found && i < MW_COUNT(allocators); i++) {
            const char *text = allocators[i].text;

            found =
                text && memmem(piece, (size_t)size, text, strlen(text)) ? allocators[i].name : NULL;
        }
    }
    close(file);
    return found;
}
