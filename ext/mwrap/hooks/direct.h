/*
 * Direct calls: those that are looked up in the library that defines them, and so never meet a
 * preload. FFI's `ffi_lib LIBC` makes them, and so does a library opened with RTLD_DEEPBIND. They
 * are caught by pointing the defining symbols at hooks. Not inside malloc.
 */
#pragma once

/* For a preload: sends direct calls of the next allocator to the ordinary hooks. */
void mw_direct_hooks_for_next(void);

/*
 * Hooks glibc's malloc where another allocator is in use, and watches the allocator's private
 * entry points. Each call still reaches the allocator that it would have reached without mwrap.
 */
void mw_direct_hooks_set(void);
void mw_direct_hooks_remove(void);
