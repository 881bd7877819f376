# What runs on aarch64. The emulator is some 25 times slower, so these are the tests that depend on the processor
# and do little work. `rake test:aarch64 TEST=PATTERN` runs any others.

# Launch and tracking
test/lib/processes/launcher_test.rb:
  - test_signal_dispositions_and_the_mask_are_passed_on
test/lib/cli/doctor_test.rb:
  - test_all_is_well
test/ext/binding/counters_test.rb:
  - test_totals_count_requested_bytes
  - test_realloc_is_a_free_and_an_allocation
test/safety/allocators_test.rb:
  - test_the_c_contract_holds_on_every_allocator
test/ext/hooks/direct_test.rb:
  - test_an_allocators_private_calls_work_and_are_named
test/safety/hosts_test.rb:
  - test_blocks_from_dlsym_and_from_an_earlier_constructor
  - test_hooks_between_vfork_and_exec
  - test_a_jump_out_of_a_stack_overflow_leaves_tracking_on
  - test_a_signal_handler_that_allocates
  - test_plugins_by_runpath_with_dynamic_tls_and_deepbind
  - test_the_first_cxx_library_of_a_ruby_process
  - test_mwrap_so_asks_little_of_the_loader

# Lines and stacks
test/ext/locate/lines_test.rb:
  - test_every_kind_of_frame_with_and_without_a_jit
  - test_code_that_reuses_the_memory_of_freed_code_gets_its_own_line
  - test_calls_without_the_gvl_keep_their_line
  - test_a_thread_that_is_not_rubys_is_charged_to_its_calling_address
test/ext/locate/stacks_test.rb:
  - test_whole_stacks_with_method_names_under_each_jit_and_compaction
  - test_native_frames_and_thread_names_with_either_unwinder

# Late start and fork
test/ext/lifecycle/start_test.rb:
  - test_counts_a_line_exactly_under_each_jit
  - test_a_block_leaves_tracking_as_it_was
  - test_a_fork_goes_on_tracking_and_stops_alone
test/ext/lifecycle/threads_test.rb:
  - test_older_threads_get_their_lines

# Objects
test/ext/objects/all_test.rb:
  - test_counts_agree_with_object_space
  - test_a_fork_has_its_parents_objects_and_its_own
  - test_objects_are_followed_through_compaction
test/ext/objects/sampled_test.rb:
  - test_the_first_ractor_ends_sampling_and_the_report_says_so

# The scan
test/ext/scan/registers_test.rb:
  - test_a_block_that_only_another_threads_register_points_to_is_not_lost
test/ext/scan/api_test.rb:
  - test_finds_nearly_all_dropped_blocks_and_none_that_are_kept
  - test_reads_other_threads_registers_and_disturbs_none
  - test_leaves_threads_in_long_transfers_alone_and_says_so
test/ext/scan/confined_test.rb:
  - test_outlives_a_filter_that_kills_for_unusual_calls
test/lib/cli/leaks_test.rb:
  - test_finds_the_same_blocks_on_every_allocator

# Dumps
test/ext/snapshot/exit_dump_test.rb:
  - test_the_pid_in_a_path_is_taken_after_a_fork
test/lib/analysis/heap/live_dump_test.rb:
  - test_a_dump_is_private_and_whole_and_has_names_and_other_threads
  - test_the_program_notices_nothing_of_the_fork
  - test_an_idle_process_that_never_required_mwrap_is_dumped_and_traced
test/lib/analysis/heap/live_native_test.rb:
  - test_a_size_that_an_extension_reports_is_not_counted_again

# `memory`, with thread stacks
test/lib/analysis/memory/parts_test.rb:
  - test_each_way_of_taking_memory_shows_in_its_own_part
  - test_threads_fibers_and_jits_are_explained_and_the_total_is_the_kernels

# Cores
test/ext/core/glibc_test.rb:
  - test_lost_blocks_are_listed_by_size_and_by_their_first_word
  - test_a_block_that_a_thread_knows_by_its_header_is_not_lost
test/ext/core/ruby_test.rb:
  - test_a_fork_has_its_parents_blocks_and_none_of_its_runs
