# frozen_string_literal: true

require "mkmf"

$defs << "-D_GNU_SOURCE" << "-DMW_RUBY_VERSION=#{format("%d%02d", *RUBY_VERSION.split(".").first(2))}"
$CFLAGS << " -std=gnu11 -O2 -fvisibility=hidden -Wall -Wextra -Wshadow -Wno-missing-field-initializers"
$CFLAGS << " -Werror" if enable_config("werror", false)
$warnflags = ""
$INCFLAGS = $INCFLAGS.gsub(/-I(?=\$\((?:arch_)?hdrdir\))/, "-isystem ")
$INCFLAGS << " -I$(srcdir)/../mwrap" # for Ruby's private layouts

sources = Dir.glob("*/*.c", base: __dir__)
$srcs = sources.map { |source| File.basename(source) }
$VPATH.concat(sources.map { |source| "$(srcdir)/#{File.dirname(source)}" }.uniq)
$headers.concat(Dir.glob("*/*.h", base: __dir__).map { |header| "$(srcdir)/#{header}" })

create_makefile("mwrap/mwrap_heap")
