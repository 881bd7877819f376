#include "vm/interpreter.h"

#include <link.h>

#include "vm/ruby_api.h"

static int check_object(struct dl_phdr_info *object, size_t size, void *argument)
{
    struct mw_interpreter found = {.path = object->dlpi_name,
                                   .version = ruby_version,
                                   .start = UINTPTR_MAX,
                                   .is_the_program = !object->dlpi_name[0]};

    (void)size;
    for (unsigned i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

        if (segment->p_type == PT_LOAD) {
            found.start = MW_MIN(found.start, object->dlpi_addr + segment->p_vaddr);
            found.end = MW_MAX(found.end, object->dlpi_addr + segment->p_vaddr + segment->p_memsz);
        } else if (segment->p_type == PT_TLS && object->dlpi_tls_data) {
            found.thread_locals = object->dlpi_tls_data;
            found.thread_local_words = segment->p_memsz / sizeof(void *);
        }
    }

    uintptr_t landmark = (uintptr_t)rb_gc_count;
    if (landmark < found.start || landmark >= found.end)
        return 0;
    *(struct mw_interpreter *)argument = found;
    return 1;
}

struct mw_interpreter mw_interpreter_find(void)
{
    struct mw_interpreter interpreter = {0};

    if (mw_has_ruby())
        dl_iterate_phdr(check_object, &interpreter);
    return interpreter;
}
