/* Writing to the host's descriptors without harming it. */
#ifndef MW_BASE_DESCRIPTOR_H
#define MW_BASE_DESCRIPTOR_H

#include "base/base.h"

struct mw_file_identity {
    bool open;
    uint64_t device;
    uint64_t inode;
};

struct mw_file_identity mw_file_identity(int fd);

/* Ruby never reuses descriptors 0 to 2 for other files, so there they can be trusted after a
 * reopen. */
MW_SHARED bool mw_host_keeps_standard_descriptors;

/* False if the program has closed it, or has since got its number back for a file of its own. */
bool mw_descriptor_is_safe(int fd, struct mw_file_identity at_start);

/*
 * Returns 0 or an errno. It raises neither SIGPIPE nor SIGXFSZ, and gives up on a reader that
 * takes nothing for ten seconds.
 */
int mw_write_all(int fd, const char *bytes, size_t length);

/* Likewise, to a file that must not exist yet. */
int mw_write_new_file(const char *path, unsigned mode, const char *bytes, size_t length);

/* Like `mkdir -p`. The path is changed meanwhile. */
void mw_make_folders(char *path);

/* For a copy of the process, or a thread with a table of its own. -1 keeps none. */
void mw_close_all_but(int kept);

/* Visits each name in an open folder, from its start. Unlike readdir(3), it needs no malloc. */
void mw_each_name_in(int folder, void (*visit)(const char *name, void *argument), void *argument);

#endif
