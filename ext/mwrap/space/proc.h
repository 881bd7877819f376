/* Reading /proc with no malloc, and through no cancellation point. */
#ifndef MW_SPACE_PROC_H
#define MW_SPACE_PROC_H

#include "output/buffer.h"

/* For reading. -1 and errno on failure. */
int mw_proc_open(const char *path);
void mw_proc_close(int fd);
bool mw_proc_read_at(int fd, void *bytes, size_t size, uint64_t offset);

/* Fills an empty buffer, and leaves a NUL after the text. Returns 0 or an errno. */
int mw_proc_read(const char *path, struct mw_buffer *text);

/* The same, with only the lines that `keep` wants. `end` is at the line's newline. */
typedef bool mw_line_filter(const char *line, const char *end);
int mw_proc_read_lines(const char *path, mw_line_filter *keep, struct mw_buffer *text);

const char *mw_proc_after_words(const char *text, unsigned words);

#endif
