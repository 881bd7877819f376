# frozen_string_literal: true

require "test_helper"

# Rubies from 3.3.5 to 3.4.4 that GCC 15 compiled lack HAVE_STDBOOL_H (Bug 21340). Before C23, their headers use bool
# and never define it. That breaks mkmf's checks too, since each includes ruby.h.
class RubyHeadersTest < MwrapTest
  HEADERS = RbConfig::CONFIG.values_at("rubyhdrdir", "rubyarchhdrdir").freeze
  # The true bool, which files without Ruby's headers have in the structs that they share.
  PROBE = %(#include <ruby.h>\n_Static_assert(_Generic((bool)0, _Bool: 1, default: 0) && (bool)256, "bool");\n)

  def test_each_extension_is_configured_with_a_true_bool
    imitate_headers
    write("probe.c", PROBE)

    assert_match(/unknown type name .bool/,
                 run_program(*%w[gcc -std=gnu11 -fsyntax-only -Wfatal-errors -Iimitated], *ruby_headers, "probe.c").err)
    %w[mwrap mwrap_heap].each do |name|
      write("#{name}/probe.c", PROBE)
      succeed(RUBY, "-r../imitate", "#{ROOT}/ext/#{name}/extconf.rb", chdir: "#{folder}/#{name}")
      succeed("make", "probe.o", chdir: "#{folder}/#{name}")
    end
  end

  private

  def imitate_headers
    config = File.read("#{HEADERS.last}/ruby/config.h")
    write("imitated/ruby/config.h", config.sub(/^#define HAVE_STDBOOL_H .*/, ""))
    write("imitated/ruby/internal/stdbool.h", <<~C)
      #include "ruby/internal/config.h"
      #ifdef HAVE_STDBOOL_H
      #include <stdbool.h>
      #endif
    C
    write("imitate.rb", <<~RUBY)
      require "rbconfig"
      [RbConfig::CONFIG, RbConfig::MAKEFILE_CONFIG].each { _1["CC"] += " -std=gnu17 -I#{folder}/imitated" }
    RUBY
  end
end
