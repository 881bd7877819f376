#include "vm/interpreter.h"

#include "hooks/objects.h"
#include "vm/ruby_api.h"

static int check_object(struct dl_phdr_info *object, size_t size, void *argument)
{
    struct mw_range extent = mw_object_extent(object);
    struct mw_interpreter found = {.path = object->dlpi_name,
                                   .version = ruby_version,
                                   .start = extent.start,
                                   .end = extent.end,
                                   .is_the_program = !object->dlpi_name[0]};

    (void)size;
    if (!mw_range_has(extent, (uintptr_t)rb_gc_count))
        return 0;
    for (unsigned i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type == PT_TLS && object->dlpi_tls_data) {
            found.thread_locals = object->dlpi_tls_data;
            found.thread_local_words = object->dlpi_phdr[i].p_memsz / sizeof(void *);
        }
    }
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
