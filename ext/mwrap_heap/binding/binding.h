/*
 * The Ruby methods of mwrap_heap.so, under Mwrap::Heap and Mwrap::Native. Its folders depend one
 * way: binding/ uses dump/, which analyses heap dumps, and live/, which inspects this process.
 * Those two use only base/.
 */
#pragma once

#include <ruby/ruby.h>

/* Of a varint, in a snapshot and in a profile. */
enum { VARINT_MORE = 0x80, VARINT_BITS = 7, VARINT_MOST_BYTES = 10 };

void mh_define_graph(VALUE heap);
void mh_define_live(VALUE heap);
void mh_define_census(VALUE live);
void mh_define_number_tables(VALUE native);
void mh_define_encoders(VALUE native);
void mh_define_stack_text(VALUE native);
