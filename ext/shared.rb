# frozen_string_literal: true

# What each extconf.rb begins with. Where mwrap cannot work, it ends the script with nothing to build.

require_relative "../lib/mwrap/support/platform"

if Mwrap.const_get(:Platform)::PROBLEM
  # With no Makefile there is no need for make, but older RubyGems insist on one.
  require "rubygems/ext"
  File.write("Makefile", "all install clean:\n") unless defined?(Gem::Ext::Builder::NoMakefileError)
  exit
end

require "mkmf"
require_relative "../lib/mwrap/version"

$defs << "-D_GNU_SOURCE" << "-DMW_RUBY_VERSION=#{format("%d%02d", *RUBY_VERSION.split(".").first(2))}"
$defs << %(-DMW_VERSION=\\"#{Mwrap::VERSION}\\")
$CFLAGS << " -std=gnu11 -O2 -Wall -Wextra -Wshadow -Wno-missing-field-initializers"
$warnflags = ""
# Rubies that GCC 15 compiled may lack this (Bug 21340). Their headers then use bool and never define it.
$CPPFLAGS << " -DHAVE_STDBOOL_H=1"
$INCFLAGS = $INCFLAGS.gsub(/-I(?=\$\((?:arch_)?hdrdir\))/, "-isystem ")

# Makes the Makefile of the extension whose extconf.rb is in `folder`. Call it after mkmf's checks, which need libruby
# and may draw warnings. `borrowed` has the files of ext/mwrap that it is built with too.
def create_mwrap_makefile(folder, link_flags, borrowed: [])
  $CFLAGS << " -Werror" if enable_config("werror", false)

  # Neither libruby, nor what it links, nor its library paths: the result must load into any build of that Ruby, and
  # mwrap.so into programs that are not Ruby.
  $LIBRUBYARG_SHARED = $LIBRUBYARG_STATIC = $LIBRUBYARG = $LDFLAGS = ""
  $DEFLIBPATH = []
  $LIBS = "-lm -ldl -lpthread"
  $DLDFLAGS = "-Wl,--as-needed #{link_flags}"

  # mkmf puts all objects in one folder, so no two sources may have the same name.
  sources = Dir.glob("**/*.c", base: folder) + borrowed.map { |source| "../mwrap/#{source}" }
  $srcs = sources.map { |source| File.basename(source) }
  $VPATH.concat(sources.map { |source| "$(srcdir)/#{File.dirname(source)}" }.uniq)
  headers = Dir.glob(["**/*.h", *("../mwrap/*/*.h" if borrowed.any?)], base: folder)
  $headers.concat(headers.map { |header| "$(srcdir)/#{header}" })

  create_makefile("mwrap/#{File.basename(folder)}")
end

# Gives one source MW_SOURCE_SUM, a checksum of all of ext/mwrap, by which a reader knows the cores of its own build.
# make computes it, because an edit does not run this script again.
def define_source_sum(name)
  sources = Dir.glob("mwrap/*/*.[ch]", base: __dir__).map { |source| "$(srcdir)/../#{source}" }.join(" ")
  File.write("Makefile", <<~MAKE, mode: "a")
    SUMMED = #{sources}
    #{name}.o: $(SUMMED)
    #{name}.o: override CPPFLAGS += -DMW_SOURCE_SUM=$(firstword $(shell cat $(SUMMED) | cksum))U
  MAKE
end
