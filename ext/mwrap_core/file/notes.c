#include <stdio.h>
#include <string.h>
#include <sys/procfs.h>

#include "core_file.h"
#include "output.h"

struct note {
    const char *bytes;
    size_t size;
};

static struct mw_buffer threads;

/* Notes are aligned to four bytes only. */
static uint64_t word_of(struct note note, size_t index)
{
    uint64_t word;

    memcpy(&word, note.bytes + index * sizeof(word), sizeof(word));
    return word;
}

static void read_thread(struct note note)
{
    struct elf_prstatus status;
    struct mw_frozen_thread thread = {.state = MW_STOPPED};

    if (note.size < sizeof(status))
        return;
    memcpy(&status, note.bytes, sizeof(status));
    memcpy(&thread.registers.general, &status.pr_reg,
           MW_MIN(sizeof(thread.registers.general), sizeof(status.pr_reg)));
    if (!mc_core.thread_count)
        mc_core.signal = status.pr_cursig;
    mw_buffer_add(&threads, &thread, sizeof(thread));
    mc_need_memory(!threads.failed);
    mc_core.threads = (struct mw_frozen_thread *)threads.bytes;
    mc_core.thread_count++;
}

/* They follow their thread's own note. */
static void read_vector_registers(struct note note)
{
    if (mc_core.thread_count)
        memcpy(&mc_core.threads[mc_core.thread_count - 1].registers.vector, note.bytes,
               MW_MIN(note.size, sizeof(mc_core.threads->registers.vector)));
}

static void read_process(struct note note)
{
    struct elf_prpsinfo process;

    if (note.size < sizeof(process))
        return;
    memcpy(&process, note.bytes, sizeof(process));
    mc_core.pid = process.pr_pid;

    size_t length = strnlen(process.pr_psargs, sizeof(process.pr_psargs));

    while (length > 0 && process.pr_psargs[length - 1] == ' ')
        length--;
    snprintf(mc_core.title, sizeof(mc_core.title), "%.*s", (int)length, process.pr_psargs);
}

static void read_auxiliary_vector(struct note note)
{
    for (size_t i = 0; i + 1 < note.size / sizeof(uint64_t); i += 2) {
        uint64_t type = word_of(note, i);
        uint64_t value = word_of(note, i + 1);

        if (type == AT_PAGESZ && value != mc_core.page_size)
            mc_fail(
                "the core has pages of %lu bytes, and this machine of %zu. Read it on a machine "
                "of its own kind",
                (unsigned long)value, mc_core.page_size);
        if (type == AT_ENTRY)
            mc_core.program = value;
        if (type == AT_RANDOM)
            mc_core.stack = value;
        if (type == AT_SYSINFO_EHDR)
            mc_core.vdso = value;
    }
}

/* A count and the unit of offsets, three words for each mapping, and then their paths. */
static void read_files(struct note note)
{
    enum { HEAD_WORDS = 2, WORDS = 3 };
    size_t words = note.size / sizeof(uint64_t);
    uint64_t count = words >= HEAD_WORDS ? word_of(note, 0) : 0;

    if (!count || count > (words - HEAD_WORDS) / WORDS || mc_core.files)
        return;

    const char *path = note.bytes + (HEAD_WORDS + count * WORDS) * sizeof(uint64_t);
    uintptr_t last_end = 0;

    mc_core.files = mc_array(count, sizeof(*mc_core.files));
    for (size_t at = HEAD_WORDS; mc_core.file_count < count; at += WORDS) {
        struct mw_range range = {word_of(note, at), word_of(note, at + 1)};

        if (!memchr(path, '\0', (size_t)(note.bytes + note.size - path)) ||
            range.start < last_end || range.end <= range.start)
            mc_fail("the core is damaged: its list of files is wrong");
        mc_core.files[mc_core.file_count++] =
            (struct mc_file){range, word_of(note, at + 2) * word_of(note, 1), path};
        last_end = range.end;
        path += strlen(path) + 1;
    }
}

void mc_notes_read(const char *notes, size_t size)
{
    enum { ALIGNMENT = 4 };

    for (size_t at = 0; at + sizeof(Elf64_Nhdr) <= size;) {
        const Elf64_Nhdr *header = (const Elf64_Nhdr *)(notes + at);
        size_t payload = mw_round_up(at + sizeof(*header) + header->n_namesz, ALIGNMENT);

        if (payload + header->n_descsz > size)
            return;

        struct note note = {notes + payload, header->n_descsz};

        at = mw_round_up(payload + note.size, ALIGNMENT);
        if (header->n_namesz != sizeof("CORE") || memcmp(header + 1, "CORE", sizeof("CORE")) != 0)
            continue;
        if (header->n_type == NT_PRSTATUS)
            read_thread(note);
        else if (header->n_type == NT_FPREGSET)
            read_vector_registers(note);
        else if (header->n_type == NT_PRPSINFO)
            read_process(note);
        else if (header->n_type == NT_AUXV)
            read_auxiliary_vector(note);
        else if (header->n_type == NT_FILE)
            read_files(note);
    }
}
