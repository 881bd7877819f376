# frozen_string_literal: true

require_relative "../shared"

dir_config("urcu")
$LIBS += " -lpthread" # for a static liburcu, before glibc 2.34
unless have_header("urcu/rculfhash.h") && have_library("urcu-common") && have_library("urcu-cds", "cds_lfht_resize")
  abort <<~MESSAGE
    mwrap needs liburcu and its headers. Install them, then try again:

      Debian, Ubuntu:  apt-get install liburcu-dev
      Fedora, RHEL:    dnf install userspace-rcu-devel

    If they are in an unusual place, pass --with-urcu-dir=DIR.
  MESSAGE
end

have_func("rb_class_attached_object", "ruby.h")
have_func("rb_postponed_job_preregister", "ruby/debug.h")

gc_constants = defined?(GC::INTERNAL_CONSTANTS) ? GC::INTERNAL_CONSTANTS : {}
$defs << "-DMW_HEAP_PAGE_SIZE=#{gc_constants.fetch(:HEAP_PAGE_SIZE, 65_536)}"

# -fno-builtin-*: the compiler must not turn a hook into a call to itself.
$CFLAGS << " -fvisibility=hidden -fno-plt -fno-math-errno -fno-stack-protector -fno-tree-slp-vectorize"
$CFLAGS << " -fno-builtin-malloc -fno-builtin-calloc -fno-builtin-realloc -fno-builtin-free"
$CFLAGS << " -DMW_DEBUG=1" if enable_config("debug", false)
$CFLAGS << " #{with_config("extra-cflags")}" if with_config("extra-cflags")

# -z now keeps the loader out of the hooks. The second line is for a liburcu that is linked in: it must not stand in
# for the program's own, and its calloc must be mwrap's.
create_mwrap_makefile(__dir__, "-Wl,-z,defs,-z,now,-z,relro,-z,nodelete,-z,separate-code,-O1 " \
                               "-Wl,--exclude-libs,ALL,--wrap,calloc")
define_source_sum("anchor")
