# frozen_string_literal: true

require "mkmf"
require "shellwords"
require_relative "../../lib/mwrap/version"

unless RUBY_ENGINE == "ruby" && RUBY_PLATFORM.include?("linux") && [0].pack("J").bytesize == 8
  abort "mwrap needs CRuby on 64-bit Linux, and this is #{RUBY_ENGINE} on #{RUBY_PLATFORM}."
end

dir_config("urcu")
unless have_header("urcu/rculfhash.h") && have_library("urcu-cds", "cds_lfht_resize")
  abort <<~MESSAGE
    mwrap needs liburcu and its headers. Install them, then try again:

      Debian, Ubuntu:  apt-get install liburcu-dev
      Fedora, RHEL:    dnf install userspace-rcu-devel

    If they are in an unusual place, pass --with-urcu-dir=DIR.
  MESSAGE
end

$defs << "-D_GNU_SOURCE"
have_func("rb_class_attached_object", "ruby.h")
have_func("_dl_find_object", "dlfcn.h")
have_func("rb_postponed_job_preregister", "ruby/debug.h")

major, minor = RUBY_VERSION.split(".").map(&:to_i)
$defs << "-DMW_RUBY_VERSION=#{(major * 100) + minor}"
$defs << "-DMW_HEAP_PAGE_SIZE=#{GC::INTERNAL_CONSTANTS.fetch(:HEAP_PAGE_SIZE, 65_536)}"
$defs << %(-DMW_VERSION=\\"#{Mwrap::VERSION}\\")
libraries = RbConfig::CONFIG.values_at("rubylibdir", "rubyarchdir", "vendordir", "sitedir").compact.reject(&:empty?)
$defs << "-DMW_RUBY_LIBRARIES=#{libraries.map(&:dump).join(",").shellescape}"

# -fno-builtin-*: the compiler must not turn a hook into a call to itself.
$CFLAGS << " -std=gnu11 -O2 -fvisibility=hidden -fno-plt -fno-math-errno -fno-stack-protector"
$CFLAGS << " -fno-tree-slp-vectorize"
$CFLAGS << " -fno-builtin-malloc -fno-builtin-calloc -fno-builtin-realloc -fno-builtin-free"
$CFLAGS << " -Wall -Wextra -Wshadow -Wno-missing-field-initializers"
$CFLAGS << " -DMW_DEBUG=1" if enable_config("debug", false)
$CFLAGS << " -Werror" if enable_config("werror", false)
$CFLAGS << " #{with_config("extra-cflags")}" if with_config("extra-cflags")
$warnflags = ""
$INCFLAGS = $INCFLAGS.gsub(/-I(?=\$\((?:arch_)?hdrdir\))/, "-isystem ")

# mwrap.so is loaded into programs that are not Ruby, so it links neither libruby nor what Ruby
# links, and takes none of Ruby's library paths along. -z now keeps the loader out of the hooks.
$LIBRUBYARG_SHARED = $LIBRUBYARG_STATIC = $LIBRUBYARG = ""
$LIBS = "-lm -ldl -lpthread"
$DEFLIBPATH = []
$LDFLAGS = ""
$DLDFLAGS = "-Wl,--as-needed,-z,defs,-z,now,-z,relro,-z,nodelete,-z,separate-code,-O1"

# mkmf puts all objects in one folder, so no two sources may have the same name.
sources = Dir.glob("*/*.c", base: __dir__)
$srcs = sources.map { |source| File.basename(source) }
$VPATH.concat(sources.map { |source| "$(srcdir)/#{File.dirname(source)}" }.uniq)
$headers.concat(Dir.glob("**/*.h", base: __dir__).map { |header| "$(srcdir)/#{header}" })

create_makefile("mwrap/mwrap")
