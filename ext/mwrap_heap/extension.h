/* The Ruby classes of this extension, each under Mwrap::Heap. It is never preloaded. */
#ifndef MH_EXTENSION_H
#define MH_EXTENSION_H

#include <ruby/ruby.h>

void mh_define_graph(VALUE heap);
void mh_define_live(VALUE heap);

#endif
