#include "binding.h"

__attribute__((visibility("default"))) void Init_mwrap_heap(void)
{
    VALUE heap = rb_define_module_under(rb_define_module("Mwrap"), "Heap");

    mh_define_graph(heap);
    mh_define_live(heap);
}
