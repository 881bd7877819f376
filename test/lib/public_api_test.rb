# frozen_string_literal: true

require "test_helper"

# The require paths, constants and commands that docs/api.md promises to keep.
class PublicApiTest < MwrapTest
  CONSTANTS = {
    "mwrap" => %w[Mwrap::Error Mwrap::NotTrackingError Mwrap::ScanError Mwrap::SourceLocation Mwrap::HeapPageBody
                  Mwrap::Snapshot Mwrap::Snapshot::Invalid Mwrap::Check Mwrap::Check::Inconclusive Mwrap::Leaks
                  Mwrap::Memory Mwrap::Memory::Missing Mwrap::Heap Mwrap::Heap::DumpError],
    "mwrap/cli" => %w[Mwrap::CLI],
    "mwrap/minitest" => %w[Mwrap::Assertions],
    "mwrap/rack" => %w[Mwrap::Rack::Tag],
    "mwrap/rspec" => %w[Mwrap::Matchers],
    "mwrap/sidekiq" => %w[Mwrap::Sidekiq::Tag],
    "mwrap_rack" => %w[MwrapRack]
  }.freeze
  RESULTS = {
    "Mwrap::Snapshot" => %w[save pid title time rss gc sampled? live_bytes live_blocks rows memory -],
    "Mwrap::Snapshot::Difference" => %w[rows live_bytes live_blocks],
    "Mwrap::Leaks" => %w[each size empty? lost_bytes lost_blocks ruby_itself notes to_h],
    "Mwrap::Memory" => %w[rss pss unexplained parts explained_share estimated allocator verdict fragmentation?
                          explanation advice notes mappings files compiled_code to_h],
    "Mwrap::Check::Result" => %w[clean? conclusive? leaks leaks? allowed undecided iterations notes to_h],
    "Mwrap::Heap::Chain" => %w[steps root to_a]
  }.freeze
  COMMANDS = [*%w[attach check detach diff doctor heap leaks memory ps replay report serve snapshot top].zip,
              *%w[heap].product(%w[dump trace histo top why diff])].freeze

  def test_each_path_alone_defines_its_constants_without_a_warning
    CONSTANTS.each do |path, names|
      result = succeed(RUBY, "-w", "-I#{ROOT}/lib", "-e", "require #{path.dump}; puts #{names.join(", ")}",
                       env: { "GEM_PATH" => Gem.path.join(":") })

      assert_equal [names, []], [result.out.split, result.err.lines.grep(%r{#{Regexp.escape(ROOT)}/lib})], path
    end
  end

  def test_the_version_needs_no_extension
    script = 'require "mwrap/version"; print Mwrap::VERSION, $".grep(/mwrap\.so/).size'

    assert_match(/\A\d+\.\d+\.\d+0\z/, succeed(RUBY, "-I#{ROOT}/lib", "-e", script).out)
  end

  def test_results_have_their_classes_their_methods_and_a_text
    results = observe(<<~RUBY)
      snapshot = Mwrap.snapshot
      results = [snapshot, Mwrap.snapshot - snapshot, Mwrap.leaks, Mwrap.memory, Mwrap.check(iterations: 8) { nil },
                 Mwrap::Heap.why(String)]
      report(results.to_h { |result| [result.class.name, [result.public_methods.map(&:name), result.to_s]] })
    RUBY

    assert_equal RESULTS.keys, results.keys
    results.each do |name, (methods, text)|
      assert_empty RESULTS.fetch(name) - methods, name
      refute_match(/\A#</, text, name)
    end
  end

  def test_each_command_has_its_help_and_names_itself_in_a_refusal
    COMMANDS.each do |words|
      assert_match(/\AUsage: mwrap #{words.join(" ")} /, succeed(*LAUNCHER, *words, "--help").out)
      assert_one_line(/See `mwrap #{words.join(" ")} --help`/, mwrap(*words, "--no-such-flag").err)
    end
  end
end
