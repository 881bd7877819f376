# frozen_string_literal: true

require "lib/report_helper"

# `mwrap report --by require`
class LoadsTest < ReportTest
  FILES = {
    "gems/outer-1.0/lib/outer.rb" => %(OUTER = Array.new(3000) { "o" * 1000 }
                                        require "inner"
                                        require_relative "outer/code"),
    "gems/outer-1.0/lib/outer/code.rb" => Array.new(3000) do
      "def method_#{_1}(a) = a.to_s + a.inspect + a.name"
    end.join("\n"),
    "gems/inner-2.0/lib/inner.rb" => %(INNER = Helper.make(8000)\n20_000.times { "garbage" * 200 }),
    "gems/helper-1.0/lib/helper.rb" => %(module Helper; def self.make(count) = Array.new(count) { "i" * 1000 }; end),
    "gems/late-1.0/lib/late.rb" => %(Late = Array.new(100_000) { Object.new })
  }.freeze
  APP = <<~RUBY
    $LOAD_PATH.concat(Dir["\#{__dir__}/gems/*/lib"].map { File.expand_path(_1) })
    require "helper"
    %w[outer].each { require _1 }
    autoload :Late, "late"
    def work = Array.new(9000) { "w" * 1000 } + [Late]
    $kept = work
  RUBY

  def test_each_file_is_charged_for_what_loading_it_kept_in_every_mode
    [[], %w[--stack all], %w[--sample 8k]].each do |flags|
      gems, rows = loads(*flags).values_at("gems", "rows").then { |all, files| [all.to_h { [_1["name"], _1] }, files] }
      code = rows.find { _1["location"].end_with?("outer/code.rb") }

      assert_in_epsilon 8.4 * MB, gems["inner"]["memory_bytes"], 0.1
      assert_in_epsilon 4.8 * MB, gems["late"]["memory_bytes"], 0.25
      assert_in_epsilon (11.6 * MB) + code["memory_bytes"], gems["outer"]["memory_bytes"], 0.1
      assert_in_delta 3.5 * MB, code["memory_bytes"], 2 * MB
      assert_equal ["outer", 1, "#{folder}/gems/outer-1.0/lib/outer.rb"], code.values_at("gem", "depth", "required_by")
      assert_operator gems.dig("helper", "memory_bytes").to_i, :<, MB / 4
    end
  end

  def test_a_file_that_a_running_program_loads_is_charged_for_being_compiled
    write("code.rb", "Code = 1\n#{FILES["gems/outer-1.0/lib/outer/code.rb"]}")
    at_boot = loaded("require './code'", *%w[--objects off])["code.rb"]

    assert_operator at_boot, :>, MB
    ["require './code'", "require_relative 'code'", "autoload(:Code, './code.rb') || Code"].each do |load|
      late = loaded("def work = 20_000.times { 'x' * 5000 } && (#{load})\nwork", *%w[--objects off])

      assert_in_epsilon at_boot, late["code.rb"], 0.25, load
    end
  end

  def test_small_files_of_objects_are_each_measured_closely_and_counted_once
    names = Array.new(10) { "part#{_1}.rb" }
    names.each { write(_1, "($kept ||= []) << Array.new(10_000) { 3.times { Object.new } && Object.new }") }
    bytes = loaded("#{names}.each { require './' + _1 }")
    rows = JSON.parse(report(*%w[out --by file --format json --limit 0]).out)["rows"]

    names.each { assert_in_delta 480_000, bytes[_1], 170_000, _1 }
    assert_in_delta 4.8 * MB, rows.select { _1["location"].match?(/part\d/) }.sum { _1["memory_bytes"] }, 2.8 * MB
  end

  def test_what_a_file_makes_quietly_is_not_counted_after_a_switch_of_fibers
    write("hidden.rb", <<~RUBY)
      turns = Enumerator.new { |out| loop { out << ("x" * 700).clear } }
      HIDDEN = Mwrap.quiet { Array.new(1000) { turns.next && Array.new(200) { Object.new } } }
    RUBY

    assert_operator loaded("require 'mwrap'; require './hidden'", *%w[--sample 8k]).fetch("hidden.rb", 0), :<, MB / 5
  end

  def test_neither_the_gc_nor_another_thread_nor_garbage_cuts_a_load_short
    { "marked" => "Array.new(1_000_000) { Object.new }",
      "shared" => "Array.new(1_000_000) { (_1 % 500_000).zero? && WORK.push(1) && DONE.pop; Object.new }",
      "wasteful" => "Array.new(1_000_000) { 4.times { Object.new }; Object.new }" }.each do |name, source|
      write("#{name}.rb", "KEPT = #{source}")
      bytes = loaded(<<~RUBY, *%w[--objects 16k])
        WORK, DONE = Queue.new, Queue.new
        def work = loop { WORK.pop && DONE.push(20_000.times { "x" * 1000 }) }
        Thread.new { work }
        require "./#{name}"
      RUBY

      assert_in_epsilon 48 * MB, bytes["#{name}.rb"], 0.1, name
    end
  end

  def test_the_objects_of_another_fiber_do_not_cut_a_load_short
    write("rows.rb", <<~RUBY)
      rows = Enumerator.new { |out| loop { out << 1000.times { Object.new } } }
      6000.times { rows.next && 100.times { $kept = [$kept] } }
    RUBY

    assert_in_epsilon 24 * MB, loaded("require './rows'")["rows.rb"], 0.2
  end

  def test_a_file_that_never_returns_is_followed_only_for_a_while
    write("server.rb", "kept = []\n200_000.times { |n| line = 'x' * 5000; kept << line if n % 20 == 0 }\nKEPT = kept")

    assert_includes (3 * MB)..(15 * MB), loaded("require './server'")["server.rb"]
  end

  def test_a_table_that_all_files_fill_is_not_charged_to_the_one_that_makes_it_double
    write("table.rb", "TABLE = {}; BALLAST = 'b' * 30_000_000")
    write("most.rb", "(1 << 17).times { TABLE[_1] = 1 }; OWN = (1..1 << 16).to_h { [_1, 1] }")
    write("last.rb", "TABLE[-1] = 1; LAST = 'l' * 1_000_000")
    succeed(*LAUNCHER, *%w[--out out --objects off], RUBY, "-e", "%w[table most last].each { require './' + _1 }")
    answer = JSON.parse(report(*%w[out --by require --format json]).out)
    bytes = answer["rows"].to_h { [File.basename(_1["location"]), _1["memory_bytes"]] }

    assert_in_epsilon 1.25 * MB, bytes["last.rb"], 0.15
    assert_in_epsilon 2.6 * MB, bytes["most.rb"], 0.15
    assert_match(/Tables that many files fill.* have [89]\.\d MB/, answer["notes"].join)
  end

  def test_another_files_garbage_of_half_the_size_makes_no_block_shared
    write("kept.rb", "KEPT = Array.new(1 << 20)")
    write("brief.rb", "BALLAST = 'b' * 9_000_000; Array.new(1 << 19).clear")
    succeed(*LAUNCHER, *%w[--out out --objects off], RUBY, "-e", "%w[kept brief].each { require './' + _1 }")
    rows = JSON.parse(report(*%w[out --by require --format json]).out)["rows"]

    assert_in_epsilon 8 << 20, rows.find { _1["location"].end_with?("kept.rb") }["memory_bytes"], 0.1
  end

  def test_the_programs_data_is_never_taken_for_a_files_name
    write("big.rb", "Big = 'b' * 2_000_000")
    write("app.rb", "autoload :Big, './big.rb'; def connect(*) = 1; connect(ENV.fetch('URL'), Big)")
    succeed(*LAUNCHER, "--out", "out", RUBY, "--disable-gems", "app.rb", env: { "URL" => "hunter2" })

    refute_includes Dir.glob("#{folder}/out/*").map { File.binread(_1) }.join, "hunter2"
    assert_match(/MB +big.rb/, report("out", "--by", "require").out)
  end

  def test_text_is_a_tree
    loads

    assert_match(%r{MB  outer-1.0/lib/outer.rb\n.*MB    inner-2.0/lib/inner.rb\n}, report("out", "--by", "require").out)
  end

  def test_what_it_cannot_do_is_refused
    assert_refused(/no record of what was loaded/, "report", save { typical(_1) }, "--by", "require")
    assert_refused(/as text or json/, "report", "a.mwrap", "--by", "require", "--format", "csv")
    write("bad.mwrap", SnapshotBuilder.new { typical(_1) }.bytes("LOAD" => [9999, 1, 1].pack("w*")))
    assert_refused(/LOAD refers/, "report", "bad.mwrap", "--by", "require")
  end

  private

  def loaded(source, *flags)
    write("app.rb", "#{source}\nGC.start")
    run_app(*flags)["rows"].to_h { [File.basename(_1["location"]), _1["memory_bytes"]] }
  end

  def loads(*flags)
    FILES.merge("app.rb" => APP).each { |name, text| write(name, text) }
    run_app(*flags)
  end

  def run_app(*flags)
    FileUtils.rm_rf("#{folder}/out")
    succeed(*LAUNCHER, "--out", "out", *flags, RUBY, "app.rb")
    JSON.parse(report(*%w[out --by require --format json]).out)
  end
end
