/*
 * Streams a heap dump to a client, one at a time. A Ruby thread forks the copy, so the copy lacks
 * the control thread's descriptors. It connects to a second socket, receives the client's
 * descriptor there, and writes the dump to that.
 */
#pragma once

#include "base/base.h"

/*
 * Call from the control thread, before MW_VM_REQUEST_DUMP_HEAP. Returns false and sets errno on
 * failure. Close the stream in any case.
 */
bool mw_heap_stream_open(bool is_forced);

/* With the GVL: forks the copy. */
void mw_heap_stream_start(void);

/*
 * Call repeatedly once the VM request is done. It passes the client's descriptor to the copy when
 * that connects. Returns false when the copy has ended.
 */
bool mw_heap_stream_advance(int client);

/* Once the copy has ended: if this returns true, make the VM request again. */
bool mw_heap_stream_should_retry(void);

void mw_heap_stream_close_listener(void);

/* Returns NULL if the dump was complete, or else the reason why it was not. */
const char *mw_heap_stream_close(void);

/* Drops the state that a child inherited. */
void mw_heap_stream_forget(void);
