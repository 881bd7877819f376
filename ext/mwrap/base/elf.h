/* The program and the libraries that the loader has mapped: finding one, and editing its tables. */
#pragma once

#include <limits.h>
#include <link.h>

#include "base/base.h"

/*
 * The ELF object that holds the address, or all zero. The program's own has an empty name. This
 * takes the lock of the loader's list, and does not allocate.
 */
struct dl_phdr_info mw_elf_find(const void *address);

/*
 * Like mw_elf_find, but takes no lock on glibc 2.35 and later. The result has no TLS fields, and
 * may lack the program headers.
 */
struct dl_phdr_info mw_elf_find_in_malloc(const void *address);

/* From the start of its first loaded segment to the end of its last. */
struct mw_range mw_elf_extent(const struct dl_phdr_info *object);

enum { MW_BUILD_ID_ROOM = 128 };

/* Takes a segment of notes and its bytes. Returns the length of the id, which has no NUL, or 0. */
size_t mw_elf_build_id(const ElfW(Phdr) * segment, const char *notes, char hex[MW_BUILD_ID_ROOM]);

/* The folder that mwrap.so is in. False, with errno, if the file is gone. Not inside malloc. */
bool mw_elf_own_folder(char folder[PATH_MAX]);

typedef void mw_word_visitor(uintptr_t *word, const char *name, void *argument);

/*
 * Visits the st_value of each symbol that defines this function: there is one for each symbol
 * version. The values lack the load bias.
 */
void mw_elf_each_definition(const struct dl_phdr_info *object, const char *name,
                            mw_word_visitor *visit, void *argument);

/* The address of the function, if this object defines it, or else 0. */
uintptr_t mw_elf_definition(const struct dl_phdr_info *object, const char *name);

/* Visits each word that the loader fills with the address of a symbol, such as a GOT entry. */
void mw_elf_each_binding(const struct dl_phdr_info *object, mw_word_visitor *visit, void *argument);

/*
 * Atomically replaces `old` with `value`, even in a read-only page. Returns false if the page
 * cannot be made writable. The word may be one of the program's variables, so it is left alone if
 * it is no longer `old`.
 */
bool mw_elf_overwrite(const struct dl_phdr_info *object, uintptr_t *word, uintptr_t old,
                      uintptr_t value);
