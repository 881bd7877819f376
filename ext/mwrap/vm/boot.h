/* Joining a Ruby as it starts, with no `require` and no RUBYOPT, and leaving it as it ends. */
#ifndef MW_VM_BOOT_H
#define MW_VM_BOOT_H

/* Inside malloc, with the GVL: has Ruby call mw_boot before the script's first line. */
void mw_boot_queue(void);

/* With the GVL, outside malloc. Only the first call does anything. */
void mw_boot(void);

/* From a live Ruby thread, inside malloc, when the GC count has risen. */
void mw_boot_notice_gc(void);

/* From the atfork handler. A child that goes on to exec never runs what this asks for. */
void mw_boot_notice_fork(void);

/* Why the portable path is in use, or NULL. */
const char *mw_boot_portable_reason(void);

#endif
