#ifndef MW_LIFECYCLE_LOAD_PATH_H
#define MW_LIFECYCLE_LOAD_PATH_H

/* Makes `require "mwrap"` work without RubyGems, and in a bundle that does not list it. */
void mw_load_path_extend(void);

#endif
