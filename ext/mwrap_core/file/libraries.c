#include "libraries.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "contents.h"
#include "output.h"

/* The headers and the build id lie in this much of a library's start. */
union head {
    ElfW(Ehdr) header;
    char bytes[4096];
};

static bool lies_in_head(uint64_t offset, uint64_t size, size_t alignment)
{
    return offset % alignment == 0 && offset <= sizeof(union head) &&
           size <= sizeof(union head) - offset;
}

static void read_headers(struct mc_library *library)
{
    union head head;
    const ElfW(Ehdr) *header = &head.header;

    if (!mc_read(library->first->range.start, &head, sizeof(head)) ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        !lies_in_head(header->e_phoff, header->e_phnum * sizeof(ElfW(Phdr)), sizeof(uintptr_t)))
        return;

    const ElfW(Phdr) *segments = (const ElfW(Phdr) *)(head.bytes + header->e_phoff);
    struct mw_range extent =
        mw_elf_extent(&(struct dl_phdr_info){.dlpi_phdr = segments, .dlpi_phnum = header->e_phnum});

    library->bias = library->first->range.start - (extent.start & -mc_core.page_size);
    library->end = library->bias + extent.end;
    for (const ElfW(Phdr) *one = segments; one < segments + header->e_phnum; one++) {
        if (one->p_type == PT_NOTE && lies_in_head(one->p_offset, one->p_memsz, sizeof(uint32_t)) &&
            mw_elf_build_id(one, head.bytes + one->p_offset, library->build_id))
            return;
    }
}

struct mc_library mc_library_at(uintptr_t address)
{
    size_t at =
        mw_range_search_in(mc_core.files, mc_core.file_count, sizeof(*mc_core.files), address);
    bool is_in_file = mc_file_at(address) != NULL;

    /* Otherwise it may be in the .bss of the library before. */
    if (!is_in_file && at-- == 0)
        return (struct mc_library){0};
    while (at > 0 && mc_core.files[at].offset &&
           strcmp(mc_core.files[at - 1].path, mc_core.files[at].path) == 0)
        at--;

    const struct mc_file *first = &mc_core.files[at];
    struct mc_library library = {first, first->range.start - first->offset};

    read_headers(&library);
    return is_in_file || address < library.end ? library : (struct mc_library){0};
}

int mc_library_open(const struct mc_library *library)
{
    union head in_core;
    union head on_disk;
    struct stat status;

    /* A core may name any path, and to open a device or a pipe could act or block. */
    if (!library->end || stat(library->first->path, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;

    int file = open(library->first->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (file < 0 || (mc_read(library->first->range.start, &in_core, sizeof(in_core)) &&
                     pread(file, &on_disk, sizeof(on_disk), 0) == sizeof(on_disk) &&
                     memcmp(in_core.bytes, on_disk.bytes, sizeof(in_core)) == 0))
        return file;
    close(file);
    return -1;
}

bool mc_read_constant(uintptr_t address, void *bytes, size_t size)
{
    const struct mc_file *mapping = mc_file_at(address);

    if (mc_read(address, bytes, size))
        return true;
    if (!mapping)
        return false;

    struct mc_library library = mc_library_at(address);
    int file = mc_library_open(&library);

    if (file < 0)
        return false;

    ssize_t count =
        pread(file, bytes, size, (off_t)(mapping->offset + address - mapping->range.start));

    close(file);
    return count == (ssize_t)size;
}

const char *mc_read_text(uintptr_t address, const char *otherwise)
{
    enum { STEP = 256 };
    char text[MC_LONGEST_TEXT + STEP] = "";

    for (size_t length = 0; length < MC_LONGEST_TEXT && strnlen(text, length) == length;) {
        size_t size = STEP - (address + length) % STEP;

        if (!mc_read_constant(address + length, text + length, size))
            return otherwise;
        length += size;
    }

    size_t length = strnlen(text, MC_LONGEST_TEXT);

    return memcpy(mc_array(length, 1), text, length);
}
