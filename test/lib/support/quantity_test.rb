# frozen_string_literal: true

require "test_helper"
require "mwrap"
require "mwrap/support/quantity"

# Every flag that takes a size or a time takes the same syntax.
class QuantityTest < MwrapTest
  SIZES = { "4096" => 4096, "4096 bytes" => 4096, "2048B" => 2048, "512k" => 512 << 10, "512KB" => 512 << 10,
            "4ki" => 4096, "512Mi" => 512 << 20, "0.5 MiB" => 512 << 10, ".5g" => 512 << 20, "1Gi" => 1 << 30,
            " 8m " => 8 << 20, "0x1000" => 4096 }.freeze
  TIMES = { "90" => 90, "30s" => 30, "2 secs" => 2, "1.5" => 1.5, "1500ms" => 1.5, ".5m" => 30, "5mins" => 300,
            "5 Minutes" => 300, "1.5h" => 5400, "1d" => 86_400, " 2s " => 2 }.freeze
  SIZE_FLAGS = [%w[--sample], %w[--out-limit], %w[--trace-limit], %w[attach --sample], %w[attach --out-limit],
                %w[--objects], %w[attach --objects], %w[check --max-memory], %w[replay --max-memory]].freeze
  TIME_FLAGS = [%w[--every], %w[attach --every], %w[attach --timeout], %w[check --time], %w[check --max-time],
                %w[report --watch], %w[top --every]].freeze

  def test_each_spelling_has_its_value
    assert_equal(SIZES, SIZES.to_h { |text, _| [text, Mwrap::Quantity.bytes(text)] })
    assert_equal(TIMES, TIMES.to_h { |text, _| [text, Mwrap::Quantity.seconds(text)] })
    assert_equal([0, 0.001], %w[0.0 0.0001].map { |text| Mwrap::Quantity.seconds(text) })
  end

  def test_every_flag_takes_every_spelling
    { SIZE_FLAGS => SIZES, TIME_FLAGS => TIMES }.each do |flags, spellings|
      flags.each do |*command, flag|
        result = succeed(*LAUNCHER, *command, *spellings.keys.flat_map { |text| [flag, text] }, "--help")

        assert_equal "", result.err, flag
      end
    end
  end

  def test_every_flag_refuses_what_is_no_quantity
    { SIZE_FLAGS => ["5mins", "k", "\xFF"], TIME_FLAGS => ["512Mi", "1.2.3", ""] }.each do |flags, texts|
      flags.product(texts) do |words, text|
        result = mwrap(*words, text, "--help")

        assert_equal 2, result.status.exitstatus, [words, text].inspect
        assert_one_line(/#{words.last}/, result.err)
      end
    end
  end

  def test_the_lists_have_every_flag_that_help_offers
    offered = [[],
               *%w[attach check diff leaks memory ps replay report serve snapshot spikes top].zip].flat_map do |command|
      flags = succeed(*LAUNCHER, *command,
                      "--help").out.scan(/^ +(?:-\w, )?(--[\w-]+) (?:SIZE|TIME|SECONDS)\b(?!\|PERCENT)/)
      flags.map { |flag| command + flag }
    end

    assert_equal (SIZE_FLAGS + TIME_FLAGS).sort, offered.sort
  end

  def test_a_late_start_takes_a_number_with_spaces_around_it
    script = "Mwrap.start(sample: ' 8m '); print Mwrap.stats[:sample_bytes]"

    assert_equal (8 << 20).to_s, succeed(RUBY, "-I#{ROOT}/lib", "-rmwrap", "-e", script).out
  end

  def test_the_preload_reads_a_flag_as_the_launcher_does
    script = "print Mwrap.stats[:sample_bytes]"

    assert_equal (512 << 20).to_s, succeed(*LAUNCHER, "--sample", "512Mi", RUBY, "-rmwrap", "-e", script).out
  end
end
