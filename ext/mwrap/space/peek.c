#include "space/peek.h"

#include <sys/uio.h>
#include <unistd.h>

#include "space/proc.h"

bool mw_peek(int memory, uintptr_t address, void *bytes, size_t size)
{
    struct iovec to = {bytes, size};
    struct iovec from = {(void *)address, size};

    if (memory >= 0)
        return mw_proc_read_at(memory, bytes, size, address);
    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == (ssize_t)size;
}
