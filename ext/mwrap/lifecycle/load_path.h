#pragma once

/* Makes `require "mwrap"` work without RubyGems, and in a bundle that does not list it. */
void mw_load_path_extend(void);
