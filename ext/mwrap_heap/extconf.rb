# frozen_string_literal: true

require "mkmf"

$defs << "-D_GNU_SOURCE"
$CFLAGS << " -std=gnu11 -O2 -fvisibility=hidden -Wall -Wextra -Wshadow -Wno-missing-field-initializers"
$CFLAGS << " -Werror" if enable_config("werror", false)
$warnflags = ""
$INCFLAGS = $INCFLAGS.gsub(/-I(?=\$\((?:arch_)?hdrdir\))/, "-isystem ")

create_makefile("mwrap/mwrap_heap")
