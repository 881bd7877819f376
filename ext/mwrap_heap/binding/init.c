#include "binding.h"

__attribute__((visibility("default"))) void Init_mwrap_heap(void)
{
    VALUE mwrap = rb_define_module("Mwrap");
    VALUE heap = rb_define_module_under(mwrap, "Heap");
    VALUE native = rb_define_module_under(mwrap, "Native");

    mh_define_graph(heap);
    mh_define_live(heap);
    rb_ext_ractor_safe(true); /* for the methods below, which share no state */
    mh_define_number_tables(native);
    mh_define_encoders(native);
    mh_define_stack_text(native);
}
