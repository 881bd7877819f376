#include "base/elf.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/libc.h"
#include "base/loader_lock.h"

struct search {
    uintptr_t address;
    struct dl_phdr_info found;
};

static int take_if_it_holds(struct dl_phdr_info *object, size_t size, void *argument)
{
    struct search *search = argument;

    (void)size;
    for (unsigned i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

        if (segment->p_type == PT_LOAD &&
            search->address - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz) {
            search->found = *object;
            return 1;
        }
    }
    return 0;
}

/* Not dladdr: its lock is held while constructors run, and they may wait for this thread. */
struct dl_phdr_info mw_elf_find(const void *address)
{
    struct search search = {(uintptr_t)address};

    dl_iterate_phdr(take_if_it_holds, &search);
    return search.found;
}

static struct dl_phdr_info find_between_forks(const void *address)
{
    struct dl_phdr_info object = {0};

    if (mw_loader_lock_begin_use()) {
        object = mw_elf_find(address);
        mw_loader_lock_end_use();
    }
    return object;
}

struct dl_phdr_info mw_elf_find_in_malloc(const void *address)
{
    enum { SMALLEST_PAGE = 4096 };
    struct dl_find_object found;

    if (!_dl_find_object)
        return find_between_forks(address);
    if (_dl_find_object((void *)address, &found) != 0)
        return (struct dl_phdr_info){0};

    const ElfW(Ehdr) *header = found.dlfo_map_start;
    struct dl_phdr_info object = {found.dlfo_link_map->l_addr, found.dlfo_link_map->l_name};
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
        header->e_phoff + header->e_phnum * sizeof(ElfW(Phdr)) <= SMALLEST_PAGE) {
        object.dlpi_phdr = (const ElfW(Phdr) *)((const char *)header + header->e_phoff);
        object.dlpi_phnum = header->e_phnum;
    }
    return object;
}

bool mw_elf_own_folder(char folder[PATH_MAX])
{
    if (!realpath(mw_elf_find((const void *)mw_elf_own_folder).dlpi_name, folder))
        return false;
    *strrchr(folder, '/') = '\0';
    return true;
}

static uintptr_t dynamic_entry(const struct dl_phdr_info *object, ElfW(Sxword) tag)
{
    for (unsigned i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Dyn) *entry = (const void *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);

        for (; object->dlpi_phdr[i].p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag == tag)
                return entry->d_un.d_val;
        }
    }
    return 0;
}

/* The loader adds the load bias to these entries, unless the dynamic section is read-only. */
static void *dynamic_table(const struct dl_phdr_info *object, ElfW(Sxword) tag)
{
    uintptr_t address = dynamic_entry(object, tag);

    return (void *)(address && address < object->dlpi_addr ? address + object->dlpi_addr : address);
}

/* The symbols that may have this name: one chain of the GNU hash table, or else all of them. */
static struct mw_range candidates(const struct dl_phdr_info *object, const char *name)
{
    enum { BUCKET_COUNT, FIRST_SYMBOL, FILTER_WORDS, HEADER = 4 };
    const uint32_t *table = dynamic_table(object, DT_GNU_HASH);
    uint32_t hash = 5381;

    if (!table) {
        table = dynamic_table(object, DT_HASH);
        return (struct mw_range){0, table ? table[1] : 0};
    }
    while (*name)
        hash = hash * 33 + (unsigned char)*name++;

    const uint32_t *buckets = table + HEADER + table[FILTER_WORDS] * sizeof(ElfW(Addr)) / 4;
    const uint32_t *chains = buckets + table[BUCKET_COUNT];
    uint32_t first = table[BUCKET_COUNT] ? buckets[hash % table[BUCKET_COUNT]] : 0;
    uint32_t last = first;

    while (first && !(chains[last - table[FIRST_SYMBOL]] & 1))
        last++;
    return (struct mw_range){first, first ? last + 1 : 0};
}

void mw_elf_each_definition(const struct dl_phdr_info *object, const char *name,
                            mw_word_visitor *visit, void *argument)
{
    ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    struct mw_range range = symbols && names ? candidates(object, name) : (struct mw_range){0};

    for (uintptr_t i = range.start; i < range.end; i++) {
        if (symbols[i].st_shndx != SHN_UNDEF && symbols[i].st_value &&
            ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC &&
            strcmp(names + symbols[i].st_name, name) == 0)
            visit(&symbols[i].st_value, name, argument);
    }
}

static void take_value(uintptr_t *value, const char *name, void *found)
{
    (void)name;
    *(uintptr_t *)found = *value;
}

uintptr_t mw_elf_definition(const struct dl_phdr_info *object, const char *name)
{
    uintptr_t value = 0;

    mw_elf_each_definition(object, name, take_value, &value);
    return value ? object->dlpi_addr + value : 0;
}

void mw_elf_each_binding(const struct dl_phdr_info *object, mw_word_visitor *visit, void *argument)
{
    static const ElfW(Sxword) tables[][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};
    const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);

    for (size_t i = 0; symbols && names && i < MW_COUNT(tables); i++) {
        const ElfW(Rela) *relocation = dynamic_table(object, tables[i][0]);
        size_t count = relocation ? dynamic_entry(object, tables[i][1]) / sizeof(*relocation) : 0;

        for (; count > 0; count--, relocation++) {
            size_t symbol = ELF64_R_SYM(relocation->r_info);

            if (symbol && relocation->r_offset % sizeof(uintptr_t) == 0)
                visit((uintptr_t *)(object->dlpi_addr + relocation->r_offset),
                      names + symbols[symbol].st_name, argument);
        }
    }
}

static int protection_of(const struct dl_phdr_info *object, uintptr_t address, size_t page_size)
{
    int protection = 0;

    for (unsigned i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        uintptr_t end = start + segment->p_memsz;

        if (segment->p_type == PT_GNU_RELRO &&
            mw_range_has((struct mw_range){start & -page_size, end & -page_size}, address))
            return PROT_READ;
        if (segment->p_type == PT_LOAD && mw_range_has((struct mw_range){start, end}, address))
            protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                         (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

bool mw_elf_overwrite(const struct dl_phdr_info *object, uintptr_t *word, uintptr_t old,
                      uintptr_t value)
{
    size_t page_size = (size_t)getpagesize();
    void *page = (void *)((uintptr_t)word & -page_size);
    int protection = protection_of(object, (uintptr_t)word, page_size);
    bool is_read_only = !(protection & PROT_WRITE);

    if (!protection || (is_read_only && mprotect(page, page_size, protection | PROT_WRITE) != 0))
        return false;
    __sync_bool_compare_and_swap(word, old, value);
    if (is_read_only)
        mprotect(page, page_size, protection);
    return true;
}
