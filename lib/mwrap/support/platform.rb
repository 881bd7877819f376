# frozen_string_literal: true

module Mwrap
  # Whether mwrap can work here at all. The extensions' extconf.rb files ask too.
  module Platform
    # One sentence that says why it cannot, or nil.
    PROBLEM =
      unless RUBY_ENGINE == "ruby" && RUBY_PLATFORM.match?(/\A(?:\w*64\w*|s390x)-.*linux(?:-gnu(?:abi64)?)?\z/) &&
             [0].pack("J").bytesize == 8
        "tracking is off: it needs CRuby on 64-bit Linux with glibc, " \
        "and this is #{RUBY_ENGINE == "ruby" ? RUBY_PLATFORM : RUBY_ENGINE}.".freeze
      end
  end
  private_constant :Platform
end
