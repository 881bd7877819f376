/* The parts of elf.h that read only what they are given, and so serve for a core too. */
#include <string.h>

#include "base/elf.h"

struct mw_range mw_elf_extent(const struct dl_phdr_info *object)
{
    struct mw_range extent = {UINTPTR_MAX, 0};

    for (unsigned i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;

        if (segment->p_type == PT_LOAD)
            extent = (struct mw_range){MW_MIN(extent.start, start),
                                       MW_MAX(extent.end, start + segment->p_memsz)};
    }
    return extent.end ? extent : (struct mw_range){0};
}

size_t mw_elf_build_id(const ElfW(Phdr) * segment, const char *notes, char hex[MW_BUILD_ID_ROOM])
{
    size_t alignment = segment->p_align == 8 ? 8 : 4;

    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment->p_memsz;) {
        const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(notes + at);
        size_t payload = mw_round_up(at + sizeof(*note) + note->n_namesz, alignment);
        size_t length = 2UL * note->n_descsz;

        at = mw_round_up(payload + note->n_descsz, alignment);
        if (at > segment->p_memsz || note->n_type != NT_GNU_BUILD_ID ||
            note->n_namesz != sizeof("GNU") || memcmp(note + 1, "GNU", sizeof("GNU")) != 0 ||
            length > MW_BUILD_ID_ROOM)
            continue;
        for (size_t i = 0; i < length; i++)
            hex[i] =
                "0123456789abcdef"[(unsigned char)notes[payload + i / 2] >> (i % 2 ? 0 : 4) & 0xf];
        return length;
    }
    return 0;
}
