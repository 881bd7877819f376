/* File I/O that cannot disturb the host program: no signals, no malloc, and no endless waits. */
#pragma once

#include "base/base.h"

struct mw_file_identity {
    bool open;
    uint64_t device;
    uint64_t inode;
};

struct mw_file_identity mw_file_identity(int fd);

/*
 * Ruby never reuses descriptors 0 to 2 for other files, so there they can be trusted after a
 * reopen.
 */
MW_SHARED bool mw_host_keeps_standard_descriptors;

/*
 * Whether `fd` is still the file that it was at start. The program may have closed it, and reused
 * its number.
 */
bool mw_descriptor_is_safe(int fd, struct mw_file_identity at_start);

/* A descriptor that mwrap keeps open, maybe in the program's table. All zero is none. */
struct mw_descriptor {
    int number;
    struct mw_file_identity identity;
};

/* Takes `fd`, which may be -1, and moves it to a high number, out of the program's way. */
struct mw_descriptor mw_descriptor_keep(int fd);

/* Its number, or -1 if the program has closed it, and may have opened another file in its place. */
int mw_descriptor_number(const struct mw_descriptor *descriptor);
void mw_descriptor_close(struct mw_descriptor *descriptor);

/*
 * Returns 0 or an errno. It raises neither SIGPIPE nor SIGXFSZ, and gives up if the reader accepts
 * nothing for ten seconds.
 */
int mw_write_all(int fd, const char *bytes, size_t length);

/* Like mw_write_all, but creates the file, which must not exist yet. */
int mw_write_new_file(const char *path, unsigned mode, const char *bytes, size_t length);

/* Like `mkdir -p`. It edits `path` while it runs, and restores it. */
void mw_make_folders(char *path);

/*
 * Closes every descriptor but `kept`, which may be -1. Only for a copy of the process, or a thread
 * with a descriptor table of its own.
 */
void mw_close_all_but(int kept);

/* Visits each name in an open folder, from its start. Unlike readdir(3), it needs no malloc. */
void mw_each_name_in(int folder, void (*visit)(const char *name, void *argument), void *argument);
