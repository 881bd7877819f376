/*
 * The Ruby methods of mwrap_heap.so, under Mwrap::Heap and Mwrap::Native. Its folders depend one
 * way: binding/ uses dump/, which analyses heap dumps, and live/, which inspects this process.
 * Those two use only base/.
 */
#pragma once

#include <ruby/ruby.h>

void mh_define_graph(VALUE heap);
void mh_define_live(VALUE heap);
void mh_define_census(VALUE live);
void mh_define_number_tables(VALUE native);
void mh_define_encoders(VALUE native);
void mh_define_stack_text(VALUE native);
