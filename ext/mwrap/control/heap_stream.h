/*
 * A heap dump for a client, one at a time. The copy is forked by a Ruby thread, which has none of
 * the control thread's descriptors, so it calls back for the client's and then writes to that.
 */
#ifndef MW_CONTROL_HEAP_STREAM_H
#define MW_CONTROL_HEAP_STREAM_H

#include "base/base.h"

/* From the control thread, before it asks for the errand. False with errno. Close in any case. */
bool mw_heap_stream_open(void);

/* The errand. */
void mw_heap_stream_start(void);

/* Once the errand is done. Gives the client to the copy when it calls. False when that has ended.
 */
bool mw_heap_stream_advance(int client);

/* NULL if the dump was whole, and else why it was not. */
const char *mw_heap_stream_close(void);

/* In a fork. */
void mw_heap_stream_forget(void);

#endif
