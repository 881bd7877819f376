# frozen_string_literal: true

require "test_helper"

# Builds and runs the C tests beside it, which need no Ruby.
class LedgerTest < MwrapTest
  SOURCES = Dir.glob("#{ROOT}/ext/mwrap/{base,ledger}/*.c")
  GCC = %W[gcc -D_GNU_SOURCE -I#{ROOT}/ext/mwrap -Wno-missing-field-initializers].freeze
  BUILDS = {
    optimised: %w[-O2],
    without_simd: %w[-O1 -DMW_DEBUG=1 -U__SSE2__],
    address_and_undefined_sanitizers: %w[-O1 -DMW_DEBUG=1 -fsanitize=address,undefined -fno-sanitize-recover=all],
    thread_sanitizer: %w[-O1 -DMW_DEBUG=1 -fsanitize=thread]
  }.freeze
  # liburcu's tables are never freed, and a forked child cannot join its parent's threads.
  SANITIZER_OPTIONS = { "ASAN_OPTIONS" => "detect_leaks=0", "TSAN_OPTIONS" => "report_thread_leaks=0" }.freeze

  Globs.expand("#{__dir__}/*.c").product(BUILDS.to_a) do |test, (build, flags)|
    name = File.basename(test, ".c")
    define_method("test_#{name}_#{build}") do
      program = compile(name, *GCC, *flags, test, objects(flags), "-lurcu-cds", "-lm", "-ldl")
      # ThreadSanitizer needs fixed addresses on new kernels.
      result = succeed("setarch", "-R", program, env: SANITIZER_OPTIONS)

      assert_equal ["ok\n", ""], [result.out, result.err]
    end
  end

  def test_the_option_parser_survives_seeded_fuzzing
    sources = %w[test/fuzz/options.c test/fuzz/seeded.c ext/mwrap/base/options.c ext/mwrap/base/quantity.c]
    program = compile("fuzz", *GCC, *BUILDS[:address_and_undefined_sanitizers],
                      *sources.map { |source| "#{ROOT}/#{source}" })

    assert_equal "ok\n", succeed("setarch", "-R", program, "#{ROOT}/test/fuzz/options.dict").out
  end

  private

  def objects(flags)
    compile("ledger", *GCC, *flags, "-r", *SOURCES)
  end
end
