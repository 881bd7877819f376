/* Joining a Ruby as it starts, with no `require` and no RUBYOPT, and leaving it as it ends. */
#ifndef MW_VM_BOOT_H
#define MW_VM_BOOT_H

/* Has Ruby call mw_boot, and do what else is due, at its next safe point. May be inside malloc. */
void mw_boot_queue(void);

/* With the GVL, outside malloc. Only the first call does anything. */
void mw_boot(void);

/* With the GVL: starts those of mwrap's threads that are wanted and not yet there. */
void mw_boot_start_threads(void);

/* From a live Ruby thread, inside malloc, when the GC count has risen. */
void mw_boot_notice_gc(void);

/* From the atfork handler. A child that goes on to exec never runs what this asks for. */
void mw_boot_notice_fork(void);

/* Why the portable path is in use, or NULL. */
const char *mw_boot_portable_reason(void);

#endif
