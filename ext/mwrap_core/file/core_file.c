#include "core_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/next.h"
#include "ledger/index.h"
#include "output.h"
#include "space/address_space.h"

#define HEADERS_ARE_CUT "the core is cut short inside its headers, so nothing in it can be found"

struct mc_core mc_core;

void mc_read_file(uint64_t offset, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count =
            pread(mc_core.descriptor, (char *)bytes + done, size - done, (off_t)(offset + done));

        if (count <= 0)
            mc_fail("cannot be read: %s", count ? strerror(errno) : "it shrank while it was read");
        done += (size_t)count;
    }
}

static uint64_t present_bytes(uint64_t offset, uint64_t size)
{
    return offset < mc_core.size ? MW_MIN(size, mc_core.size - offset) : 0;
}

static void read_header(uint64_t offset, void *bytes, size_t size)
{
    if (present_bytes(offset, size) < size)
        mc_fail(HEADERS_ARE_CUT);
    mc_read_file(offset, bytes, size);
}

static const char *machine_name(unsigned machine)
{
    return machine == EM_X86_64    ? "x86-64"
           : machine == EM_AARCH64 ? "aarch64"
                                   : "another processor";
}

static void check_header(const Elf64_Ehdr *header)
{
    const Elf64_Ehdr *own = (const Elf64_Ehdr *)(const void *)__ehdr_start;

    if (header->e_ident[EI_DATA] == own->e_ident[EI_DATA] && header->e_type != ET_CORE)
        mc_fail("it is a program or a library, and not a core file. `gcore PID` makes one");
    if (!MW_CAN_STOP_THREADS)
        mc_fail("mwrap reads cores only on x86-64 and aarch64");
    if (header->e_ident[EI_CLASS] != ELFCLASS64)
        mc_fail("the core is of a 32-bit process, and mwrap reads only those of 64-bit ones");
    if (header->e_machine != own->e_machine || header->e_ident[EI_DATA] != own->e_ident[EI_DATA])
        mc_fail(
            "the core is from %s, and this mwrap is for %s. Read it on a machine of its own kind",
            machine_name(header->e_machine), machine_name(own->e_machine));
    if (header->e_phentsize != sizeof(Elf64_Phdr))
        mc_fail("the core is damaged: its headers have the wrong size");
}

/* A count that does not fit is in the first section's header. */
static size_t count_headers(const Elf64_Ehdr *header)
{
    Elf64_Shdr first = {.sh_info = header->e_phnum};

    if (header->e_phnum == PN_XNUM)
        read_header(header->e_shoff, &first, sizeof(first));
    if (first.sh_info > MC_MAX_SEGMENTS)
        mc_fail("the core is over the limit of %d mappings", MC_MAX_SEGMENTS);
    return first.sh_info;
}

static void add_segment(const Elf64_Phdr *header)
{
    struct mw_range range = {header->p_vaddr, header->p_vaddr + header->p_memsz};

    /* The kernel's vsyscall page lies beyond what a program can map. */
    if (range.start >> MW_ADDRESS_BITS || !header->p_memsz)
        return;
    if (header->p_memsz >> MW_ADDRESS_BITS || range.end > 1ULL << MW_ADDRESS_BITS ||
        header->p_filesz > header->p_memsz)
        mc_fail("the core is damaged: a mapping has an impossible size");
    if ((range.start | range.end) % mc_core.page_size)
        mc_fail("the core is damaged, or its pages are smaller than this machine's");
    mc_core.segments[mc_core.segment_count++] = (struct mc_segment){
        .range = range,
        .offset = header->p_offset,
        .stored = header->p_filesz,
        .present = present_bytes(header->p_offset, header->p_filesz) & -mc_core.page_size,
        .writable = header->p_flags & PF_W,
        .executable = header->p_flags & PF_X,
    };
}

static void read_notes(const Elf64_Phdr *header)
{
    size_t size = present_bytes(header->p_offset, header->p_filesz);

    if (size > MC_MAX_NOTE_BYTES)
        mc_fail("the core's notes are over the limit of %d MiB", MC_MAX_NOTE_BYTES >> 20);

    char *notes = mc_array(size, 1);

    mc_read_file(header->p_offset, notes, size);
    mc_notes_read(notes, size);
}

int mc_by_start(const void *first, const void *second)
{
    const struct mw_range *a = first;
    const struct mw_range *b = second;

    return (a->start > b->start) - (a->start < b->start);
}

static void order_segments(void)
{
    uint64_t present = 0;

    qsort(mc_core.segments, mc_core.segment_count, sizeof(*mc_core.segments), mc_by_start);
    for (size_t i = 0; i < mc_core.segment_count; i++) {
        struct mc_segment *segment = &mc_core.segments[i];

        present += segment->present;
        if (present > mc_core.size || (i > 0 && segment->range.start < segment[-1].range.end))
            mc_fail("the core is damaged: its mappings overlap");
        segment->file = mc_file_at(segment->range.start);
    }
}

/* Even a program that has done nothing has written to its stack. */
static void need_private_memory(void)
{
    for (const struct mc_segment *one = mc_core.segments; one < mc_segments_end(); one++) {
        if (mc_is_anonymous(one) && one->stored)
            return;
    }
    mc_fail("the core has none of the process's own memory: /proc/PID/coredump_filter left it out. "
            "Set that to 0x33, the default, and take another");
}

void mc_core_open(int descriptor, uint64_t size, uint64_t time)
{
    Elf64_Ehdr header = {0};
    bool has_notes = false;

    mc_core = (struct mc_core){descriptor, size, time, .page_size = (size_t)getpagesize()};
    mc_read_file(0, &header, present_bytes(0, sizeof(header)));
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        mc_fail("not a core file. `gcore PID` makes one");
    if (size < sizeof(header))
        mc_fail(HEADERS_ARE_CUT);
    check_header(&header);

    size_t count = count_headers(&header);
    Elf64_Phdr *headers = mc_array(count, sizeof(*headers));

    read_header(header.e_phoff, headers, count * sizeof(*headers));
    mc_core.segments = mc_array(count, sizeof(*mc_core.segments));
    for (const Elf64_Phdr *one = headers; one < headers + count; one++) {
        if (one->p_type == PT_LOAD)
            add_segment(one);
        else if (one->p_type == PT_NOTE && !has_notes)
            read_notes(one);
        has_notes |= one->p_type == PT_NOTE;
        mc_core.cut_bytes += one->p_filesz - present_bytes(one->p_offset, one->p_filesz);
    }
    free(headers);
    order_segments();
    need_private_memory();
}

const struct mc_segment *mc_segment_from(uintptr_t address)
{
    return mc_core.segments + mw_range_search_in(mc_core.segments, mc_core.segment_count,
                                                 sizeof(*mc_core.segments), address);
}

const struct mc_segment *mc_segment_at(uintptr_t address)
{
    const struct mc_segment *segment = mc_segment_from(address);

    return segment < mc_segments_end() && segment->range.start <= address ? segment : NULL;
}

const struct mc_file *mc_file_at(uintptr_t address)
{
    size_t at =
        mw_range_search_in(mc_core.files, mc_core.file_count, sizeof(*mc_core.files), address);

    return at < mc_core.file_count && mc_core.files[at].range.start <= address ? &mc_core.files[at]
                                                                               : NULL;
}

uintptr_t mc_anonymous_end(const struct mc_segment *segment)
{
    while (segment + 1 < mc_segments_end() && segment[1].range.start == segment->range.end &&
           !segment[1].file)
        segment++;
    return segment->range.end;
}

uint64_t mc_missing_bytes(void)
{
    uint64_t bytes = mc_core.undumped_bytes;

    for (const struct mc_segment *one = mc_core.segments; one < mc_segments_end(); one++)
        bytes += one->writable ? one->stored - one->present : 0;
    for (size_t i = 0; i < mc_core.file_count; i++) {
        const struct mc_file *file = &mc_core.files[i];
        const struct mc_segment *segment = mc_segment_at(file->range.start);

        if (mw_is_anonymous_file(file->path) && (!segment || !segment->stored))
            bytes += file->range.end - file->range.start;
    }
    return bytes;
}
