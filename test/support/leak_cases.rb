# frozen_string_literal: true

# The real leaks of test/fixtures/leaks. Whether one leaks on this Ruby is measured without mwrap, and
# `mwrap check` must agree.
module LeakCases
  FOLDER = File.expand_path("../fixtures/leaks", __dir__)
  GEMS = "#{__dir__}/measured_gems.rb".freeze
  # Fixes come in patch releases too, so expected.tsv holds for these Rubies alone. CI installs them.
  MEASURED = %w[3.1.2 3.2.2 3.3.6 3.4.8 4.0.6].freeze
  # Half of the smallest block that glibc hands out.
  LEAST_LEAK = 16

  Case = Struct.new(:name, :ruby, :leaks_on, :bytes) do
    def path = "#{FOLDER}/#{name}.rb"
    def guilty = "#{path}:#{File.readlines(path).index { |line| line.end_with?("# LEAK\n") } + 1}"
    def expected_bytes = leaks_on.split(",").include?(RUBY_VERSION[/\d+\.\d+/]) ? Integer(bytes) : 0
  end

  ALL = File.readlines("#{FOLDER}/expected.tsv", chomp: true).drop(1)
            .to_h { |line| Case.new(*line.split("\t").first(4)).then { |example| [example.name, example] } }.freeze

  private

  def assert_verdict(example, *flags)
    needs_ruby example.ruby
    bytes = bare_growth(example)
    result = mwrap("check", "--format", "json", "-r", GEMS, "-r", example.path, "-e", "work", *flags)

    assert_equal bytes.zero? ? 0 : 1, result.status.exitstatus, "Bare, it leaks #{bytes} bytes a call. #{result}"
    first = JSON.parse(result.out).fetch("leaks").first
    return assert_nil(first) if bytes.zero?

    assert_includes first["stack"], example.guilty
    assert_about bytes, first["bytes_per_iteration"]
  end

  # Bytes a call, or 0 for no leak. Where the table applies it must agree, so a case cannot stop leaking unnoticed.
  def bare_growth(example)
    library = fixture_library("leaks/malloc_in_use.c")
    bytes = Integer(succeed(Children::RUBY, "-r", GEMS, "#{FOLDER}/bare_growth.rb", library, example.path).out)
    bytes = 0 if bytes < LEAST_LEAK
    if MEASURED.include?(RUBY_VERSION) || example.name.start_with?("clean_", "fiddle_")
      assert_equal example.expected_bytes.zero?, bytes.zero?, "Bare, it leaks #{bytes} bytes a call: see expected.tsv"
      assert_about example.expected_bytes, bytes
    end
    bytes
  end

  # glibc's count includes its rounding. What a timeout leaks, the one large case, depends on the machine's speed.
  def assert_about(expected, bytes)
    assert_in_delta expected, bytes, [expected / 3, 31].max if expected < 100_000
  end
end
