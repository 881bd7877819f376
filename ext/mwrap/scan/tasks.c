#include "scan/tasks.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "space/proc.h"

/* The kernel keeps its order, so the search goes on from the last one that was found. */
static bool is_listed(const struct mw_freeze *freeze, pid_t id, size_t among_first, size_t *next)
{
    const struct mw_held_thread *threads = (const struct mw_held_thread *)freeze->threads.bytes;

    for (size_t tries = 0; tries < among_first; tries++) {
        if (threads[(*next)++ % among_first].id == id)
            return true;
    }
    return false;
}

static bool add_thread(struct mw_buffer *threads, pid_t id, bool may_grow)
{
    struct mw_held_thread thread = {id};

    if (!may_grow && threads->capacity - threads->length <= sizeof(thread))
        return false;
    mw_buffer_add(threads, &thread, sizeof(thread));
    return !threads->failed;
}

bool mw_tasks_list(struct mw_freeze *freeze, bool may_grow)
{
    _Alignas(struct dirent64) char entries[4096];
    bool has_caller = false;
    bool had_room = true;
    size_t next = 0;
    size_t known;

    mw_frozen_threads(freeze, &known);
    lseek(freeze->tasks, 0, SEEK_SET);
    for (ssize_t length; (length = getdents64(freeze->tasks, entries, sizeof(entries))) > 0;) {
        for (ssize_t at = 0; at < length; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            pid_t id = (pid_t)strtol(((struct dirent64 *)(entries + at))->d_name, NULL, 10);

            if (id == freeze->caller)
                has_caller = true;
            else if (id && !is_listed(freeze, id, known, &next))
                had_room &= add_thread(&freeze->threads, id, may_grow);
        }
    }
    /* Without the caller, the folder is not open, or its ids are of another namespace. */
    freeze->has_all_threads = has_caller && had_room;
    return freeze->threads.length > known * sizeof(struct mw_held_thread);
}

static bool waits_for_all(const char *call, unsigned flags_argument)
{
    return strtoul(mw_proc_after_words(call, flags_argument), NULL, 16) & MSG_WAITALL;
}

bool mw_task_is_in_a_transfer(const struct mw_freeze *freeze, pid_t id)
{
    char path[32];
    char call[128] = ""; /* "NUMBER 0xARGUMENT...", or "running" */

    snprintf(path, sizeof(path), "%d/syscall", id);

    int fd = (int)syscall(SYS_openat, freeze->tasks, path, O_RDONLY | O_CLOEXEC);
    syscall(SYS_read, fd, call, sizeof(call) - 1);
    mw_proc_close(fd);
    switch (*call >= '0' && *call <= '9' ? strtol(call, NULL, 10) : -1) {
    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_splice:
    case SYS_recvmmsg:
        return true;
    case SYS_recvfrom:
        return waits_for_all(call, 4);
    case SYS_recvmsg:
        return waits_for_all(call, 3);
    default:
        return false;
    }
}
