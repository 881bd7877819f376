/*
 * The program and its libraries. A core has the first page of each, and what was written, but not
 * their code or constants. Those are read from this machine's file, if it is the same one.
 */
#pragma once

#include "base/elf.h"
#include "core_file.h"

struct mc_library {
    const struct mc_file *first; /* NULL for none */
    uintptr_t bias;
    uintptr_t end;                       /* with its .bss; 0 if its header is not in the core */
    char build_id[MW_BUILD_ID_ROOM + 1]; /* empty if it is not known */
};

struct mc_library mc_library_at(uintptr_t address);

/* This machine's copy, to be closed, or -1. */
int mc_library_open(const struct mc_library *library);

/* From the core, or else from the file. */
bool mc_read_constant(uintptr_t address, void *bytes, size_t size);

/* A string that is never freed, or `otherwise` if it cannot be read. A longer one is cut. */
enum { MC_LONGEST_TEXT = 4096 };
const char *mc_read_text(uintptr_t address, const char *otherwise);
