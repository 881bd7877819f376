# frozen_string_literal: true

# The real leaks of test/fixtures/leaks, and what `mwrap check` must say about each.
module LeakCases
  FOLDER = File.expand_path("../fixtures/leaks", __dir__)
  GEMS = "#{__dir__}/measured_gems.rb".freeze
  # The fixes came in patch releases too, so the table holds for these Rubies alone.
  MEASURED = %w[3.1.2 3.2.2 3.3.6 3.4.8 4.0.6].freeze

  Case = Struct.new(:name, :leaks, :bytes) do
    def path = "#{FOLDER}/#{name}.rb"
    def guilty = "#{path}:#{File.readlines(path).index { |line| line.end_with?("# LEAK\n") } + 1}"
  end

  def self.for_this_ruby
    File.readlines("#{FOLDER}/expected.tsv", chomp: true).drop(1).filter_map do |line|
      name, leaks_on, clean_on, bytes = line.split("\t")
      leaks, clean = [leaks_on, clean_on].map { |versions| versions.split(",").include?(RUBY_VERSION[/\d+\.\d+/]) }
      known = MEASURED.include?(RUBY_VERSION) || name.start_with?("clean_", "fiddle_")
      Case.new(name, leaks, bytes.to_i) if known && (leaks || clean)
    end
  end

  private

  def assert_verdict(example, *flags)
    result = mwrap("check", "--format", "json", "-r", GEMS, "-r", example.path, "-e", "work", *flags)

    assert_equal example.leaks ? 1 : 0, result.status.exitstatus, result.to_s
    first = JSON.parse(result.out).fetch("leaks").first
    return assert_nil(first) unless example.leaks

    assert_includes first["stack"], example.guilty
    # The table's bytes include the allocator's rounding, and a timeout's depend on the machine.
    assert_in_delta example.bytes, first["bytes_per_iteration"], [example.bytes / 3, 31].max if example.bytes < 100_000
  end
end
