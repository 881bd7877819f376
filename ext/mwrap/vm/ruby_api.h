/*
 * Ruby's C API, with every symbol weak: mwrap.so is also preloaded into programs that are not
 * Ruby. The link fails if one is missing from this list.
 */
#pragma once

#include <errno.h>
#include <string.h>

/* Ruby would route errno and snprintf through functions of its own. */
#pragma push_macro("errno")
#define RUBY_DONT_SUBST
#include <ruby/ruby.h>

#include <ruby/debug.h>
#include <ruby/encoding.h>
#include <ruby/fiber/scheduler.h>
#include <ruby/io.h>
#include <ruby/ractor.h>
#include <ruby/thread.h>
#include <ruby/version.h>
#include <ruby/vm.h>
#pragma pop_macro("errno")

/* Exported, but in no public header. */
RUBY_EXTERN VALUE rb_argv0;
int ruby_thread_has_gvl_p(void);
VALUE rb_iseq_path(const void *iseq);
VALUE rb_iseq_label(const void *iseq);
VALUE rb_iseq_base_label(const void *iseq);
unsigned int rb_iseq_line_no(const void *iseq, size_t position);
const char *rb_imemo_name(int type);
size_t rb_obj_memsize_of(VALUE object);
size_t rb_gc_obj_slot_size(VALUE object);   /* from 3.2 */
VALUE rb_gc_disable_no_rest(void);          /* from 3.3 */
bool rb_gc_pointer_to_heap_p(VALUE object); /* from 3.4, as are the next two */
const char *rb_gc_active_gc_name(void);
int rb_gc_modular_gc_loaded_p(void);
int rb_objspace_marked_object_p(VALUE object);                    /* up to 3.3 */
size_t rb_obj_gc_flags(VALUE object, ID *flags, size_t room);     /* up to 3.4 */
const struct mw_gc_metadata *rb_gc_object_metadata(VALUE object); /* from 4.0 */
void rb_objspace_each_objects(int (*visit)(void *start, void *end, size_t stride, void *argument),
                              void *argument);

#pragma weak rb_add_event_hook
#pragma weak rb_add_event_hook2
#pragma weak rb_argv0
#pragma weak rb_ary_entry
#pragma weak rb_ary_new_from_args
#pragma weak rb_ary_new_from_values
#pragma weak rb_ary_push
#pragma weak rb_assert_failure
#pragma weak rb_attr_get
#pragma weak rb_block_given_p
#pragma weak rb_cObject
#pragma weak rb_cRactor
#pragma weak rb_cThread
#pragma weak rb_check_typeddata
#pragma weak rb_class_get_superclass
#pragma weak rb_class_path_cached
#pragma weak rb_class_real
#pragma weak rb_const_defined_at
#pragma weak rb_const_get
#pragma weak rb_convert_type
#pragma weak rb_data_typed_object_wrap
#pragma weak rb_debug_rstring_null_ptr
#pragma weak rb_define_class_under
#pragma weak rb_define_const
#pragma weak rb_define_method
#pragma weak rb_define_module
#pragma weak rb_define_module_under
#pragma weak rb_define_singleton_method
#pragma weak rb_during_gc
#pragma weak rb_eLoadError
#pragma weak rb_eNoMemError
#pragma weak rb_eThreadError
#pragma weak rb_eTypeError
#pragma weak rb_enc_str_coderange
#pragma weak rb_ensure
#pragma weak rb_enumeratorize_with_size
#pragma weak rb_error_arity
#pragma weak rb_ext_ractor_safe
#pragma weak rb_f_require
#pragma weak rb_fiber_scheduler_current
#pragma weak rb_fiber_scheduler_kernel_sleep
#pragma weak rb_filesystem_str_new
#pragma weak rb_filesystem_str_new_cstr
#pragma weak rb_fix2int
#pragma weak rb_float_new
#pragma weak rb_frame_this_func
#pragma weak rb_funcallv
#pragma weak rb_funcallv_kw
#pragma weak rb_gc_active_gc_name
#pragma weak rb_gc_count
#pragma weak rb_gc_disable
#pragma weak rb_gc_disable_no_rest
#pragma weak rb_gc_enable
#pragma weak rb_gc_latest_gc_info
#pragma weak rb_gc_location
#pragma weak rb_gc_modular_gc_loaded_p
#pragma weak rb_gc_obj_slot_size
#pragma weak rb_gc_object_metadata
#pragma weak rb_gc_pointer_to_heap_p
#pragma weak rb_gc_start
#pragma weak rb_gc_stat
#pragma weak rb_gv_get
#pragma weak rb_hash_aset
#pragma weak rb_hash_foreach
#pragma weak rb_hash_lookup
#pragma weak rb_hash_new
#pragma weak rb_id2sym
#pragma weak rb_imemo_name
#pragma weak rb_int2big
#pragma weak rb_intern
#pragma weak rb_intern2
#pragma weak rb_io_get_io
#pragma weak rb_iseq_base_label
#pragma weak rb_iseq_label
#pragma weak rb_iseq_line_no
#pragma weak rb_iseq_path
#pragma weak rb_ivar_set
#pragma weak rb_mGC
#pragma weak rb_mutex_lock
#pragma weak rb_mutex_new
#pragma weak rb_mutex_unlock
#pragma weak rb_need_block
#pragma weak rb_num2int
#pragma weak rb_num2long
#pragma weak rb_obj_class
#pragma weak rb_obj_freeze
#pragma weak rb_obj_gc_flags
#pragma weak rb_obj_memsize_of
#pragma weak rb_obj_method
#pragma weak rb_objspace_each_objects
#pragma weak rb_objspace_marked_object_p
#pragma weak rb_out_of_int
#pragma weak rb_path2class
#pragma weak rb_proc_call_with_block
#pragma weak rb_proc_new
#pragma weak rb_profile_frame_label
#pragma weak rb_profile_frame_method_name
#pragma weak rb_profile_frame_path
#pragma weak rb_profile_frames
#pragma weak rb_protect
#pragma weak rb_ractor_local_storage_ptr
#pragma weak rb_ractor_local_storage_ptr_newkey
#pragma weak rb_ractor_local_storage_ptr_set
#pragma weak rb_raise
#pragma weak rb_remove_event_hook
#pragma weak rb_remove_method
#pragma weak rb_rescue2
#pragma weak rb_reserved_fd_p
#pragma weak rb_respond_to
#pragma weak rb_set_end_proc
#pragma weak rb_set_errinfo
#pragma weak rb_singleton_class
#pragma weak rb_sourcefile
#pragma weak rb_sourceline
#pragma weak rb_str_capacity
#pragma weak rb_str_modify_expand
#pragma weak rb_str_new
#pragma weak rb_str_new_cstr
#pragma weak rb_str_new_static
#pragma weak rb_str_resize
#pragma weak rb_str_set_len
#pragma weak rb_string_value
#pragma weak rb_string_value_cstr
#pragma weak rb_sym2id
#pragma weak rb_sym2str
#pragma weak rb_sys_fail
#pragma weak rb_thread_check_ints
#pragma weak rb_thread_current
#pragma weak rb_thread_local_aref
#pragma weak rb_thread_local_aset
#pragma weak rb_thread_main
#pragma weak rb_thread_remove_event_hook
#pragma weak rb_thread_wait_for
#pragma weak rb_tracearg_event_flag
#pragma weak rb_tracearg_object
#pragma weak rb_tracepoint_new
#pragma weak rb_uint2big
#pragma weak rb_ull2inum
#pragma weak rb_undef_alloc_func
#pragma weak rb_unexpected_type
#pragma weak rb_utf8_str_new
#pragma weak rb_utf8_str_new_static
#pragma weak rb_varargs_bad_length
#pragma weak rb_yield
#pragma weak rb_yield_values
#pragma weak rb_yield_values2
#pragma weak ruby_api_version
#pragma weak ruby_native_thread_p
#pragma weak ruby_stack_check
#pragma weak ruby_thread_has_gvl_p
#pragma weak ruby_version
#pragma weak ruby_vm_at_exit

#if MW_RUBY_VERSION > 400
/* From 4.1, the inline checks of types call these. */
#pragma weak rb_unexpected_object_type
#pragma weak rb_unexpected_typeddata
#endif

#ifdef HAVE_RB_POSTPONED_JOB_PREREGISTER
#pragma weak rb_postponed_job_preregister
#pragma weak rb_postponed_job_trigger
#else
#pragma weak rb_postponed_job_register_one
#endif

/* Whether the process was linked with any Ruby. If not, none of the above may be touched. */
static inline int mw_has_ruby(void)
{
    const int *volatile version = ruby_api_version;
    return version != NULL;
}

static inline bool mw_has_data_type(VALUE object, const char *name)
{
    return RB_BUILTIN_TYPE(object) == RUBY_T_DATA && RTYPEDDATA_P(object) &&
           strcmp(RTYPEDDATA_TYPE(object)->wrap_struct_name ?: "", name) == 0;
}
