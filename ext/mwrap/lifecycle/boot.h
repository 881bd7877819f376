/*
 * Sets mwrap up inside a Ruby as that starts, with no `require` and no RUBYOPT, and follows its
 * forks and its exit.
 */
#pragma once

/* Once the options are known: checks those that only a Ruby uses, and loads what they need. */
void mw_boot_prepare(void);

/* The postponed job: boots, starts threads, serves VM requests, and switches the hook on objects.
 */
void mw_run_job(void *unused);

/* With the GVL, outside malloc. Only the first call does anything. */
void mw_boot(void);

/*
 * With the GVL: starts those of mwrap's threads that the options call for and that are not running
 * yet.
 */
void mw_boot_start_threads(void);

/* After mw_boot, at each start of tracking: samples and traces objects, as the options say. */
void mw_boot_watch_objects(void);

/* Registers the atfork handler. Call it once. */
void mw_follow_forks(void);
