/* Puts the hooks on Ruby's own functions in front of those. */
#pragma once

/* At load. Finds Ruby's own functions, or withdraws the hooks if there is no Ruby. */
void mw_ruby_hooks_resolve(void);

/*
 * A static Ruby's definitions come before a preload's. This withdraws Ruby's, so that extensions
 * bind to the hooks.
 */
void mw_ruby_hooks_put_before_program(void);

/* After resolving. A library that is opened with RTLD_DEEPBIND looks in libruby before mwrap.so. */
void mw_ruby_hooks_catch_direct_calls(void);
