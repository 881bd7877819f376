/* What is running and what holds the memory, for a log that may be all that is left. */
#pragma once

#include <stdint.h>

/* `used` and `limit` are the container's, or 0. For one thread, with the hooks suspended. */
void mw_say_last_words(uint64_t rss, uint64_t used, uint64_t limit);
