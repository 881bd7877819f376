# frozen_string_literal: true

require "test_helper"
require "support/extension_build"
require "support/listening"

# On a Ruby whose insides mwrap does not know, blocks keep their lines, and all else says what it could not see.
class UnknownRubyTest < MwrapTest
  include ExtensionBuild
  include Listening

  NEWER = "this Ruby is newer than the ones that mwrap knows"
  OTHER_GC = "Ruby's GC is other, and mwrap knows only the default one"
  OTHER_PAGES = "this Ruby gets its heap pages in an unknown way"
  # Line 1 keeps 20 MB of blocks, and line 2 makes the heap grow by as much.
  HOARD = <<~RUBY
    $blocks = Array.new(200) { "x" * 99_999 }
    $objects = 500_000.times.inject(nil) { |list, _| [list] }
  RUBY
  # Ruby's own methods do not call the functions that other_gc.c replaces.
  OTHER_STATISTICS = <<~RUBY
    all = GC.method(:stat)
    GC.singleton_class.remove_method(:stat)
    GC.define_singleton_method(:stat) { |*key| all.call.slice(:count, :time).then { key.any? ? _1.fetch(*key) : _1 } }
    GC.send(:remove_const, :INTERNAL_CONSTANTS)
  RUBY

  def test_doctor_names_what_is_off
    all = ["heap pages", "objects", "leak scan", "heap dumps"]

    assert_equal ["lines", *all], doctors_notes(NEWER, RUBY, "#{newer_build}/bin/mwrap", "doctor")
    assert_equal all, doctors_notes(OTHER_GC, *LAUNCHER, "doctor", "--ruby", ruby_with(other_gc))
    assert_equal all.first(3), doctors_notes(OTHER_PAGES, *LAUNCHER, "doctor", "--ruby", ruby_with(other_pages))
  end

  def test_the_summary_has_blocks_and_charges_the_heap_to_no_line
    write("app.rb", HOARD)
    summary = succeed(RUBY, "#{newer_build}/bin/mwrap", RUBY, "app.rb").err

    assert_match(/^ +20,00\d,\d{3} +2\d\d  app.rb:1$/, summary)
    refute_match(/\d,\d{3},\d{3} .*app.rb:2$/, summary)
    assert_match(/^Ruby's objects are left out, because #{NEWER}\nLines come from .*: #{NEWER}$/o, summary)
  end

  def test_the_commands_on_a_newer_rubys_snapshots
    write("app.rb", HOARD)
    succeed(RUBY, "app.rb", env: newer.merge("MWRAP" => "out:out"))
    refusal = mwrap("report", "out", "--by", "require")

    assert_each_says NEWER, %w[report out], %w[diff out out], %w[memory out], %w[spikes out], %w[diagnose out]
    assert_equal [2, "mwrap: loads were not followed, because #{NEWER}."], [refusal.status.exitstatus, words(refusal)]
  end

  def test_memory_has_no_figure_for_pages_that_it_does_not_know
    [newer, other_gc, other_pages].each do |env|
      parts, untracked = observe(<<~RUBY, env: env)
        #{HOARD}
        memory = Mwrap.memory
        report memory.parts, memory.mappings.find { _1.location == "(not tracked)" }.resident_bytes
      RUBY

      assert_empty parts.keys & %i[heap_used heap_empty]
      assert_operator [parts[:live], untracked].min, :>, 15_000_000
    end
  end

  def test_the_api_refuses_what_needs_the_heap
    { newer => NEWER, other_gc => OTHER_GC }.each do |env, reason|
      answers = observe(<<~RUBY, env: env)
        calls = [-> { Mwrap::Heap.why(self) }, -> { Mwrap::Heap.dump("dump") }, -> { Mwrap::HeapPageBody.stat },
                 -> { Mwrap::HeapPageBody.each {} }]
        report(calls.map { |call| begin; call.call; rescue Mwrap::Error => e; e.message; end } +
               Mwrap.measure { [] }.notes)
      RUBY

      assert_equal [true] * 5, answers.map { |answer| answer.to_s.include?(reason) }, answers.inspect
      refute_path_exists "#{folder}/dump"
    end
  end

  def test_a_leak_scan_is_refused
    { newer => NEWER, other_gc => OTHER_GC, other_pages => OTHER_PAGES }.each do |env, reason|
      assert_equal "cannot scan for leaks: #{reason}.",
                   observe("begin; Mwrap.leaks; rescue Mwrap::ScanError => e; report e.message; end", env: env)
    end
    result = run_program(RUBY, "#{newer_build}/bin/mwrap", "leaks", "--", RUBY, "-e", "")

    assert_equal [2, true], [result.status.exitstatus, words(result).include?(NEWER)]
  end

  def test_a_check_finds_blocks_and_objects_under_another_gc
    leaks, notes = observe(<<~RUBY, env: other_gc)
      #{OTHER_STATISTICS.tr("\n", ";")}
      $kept = []
      result = Mwrap.check(iterations: 2000) do
        $kept << "x" * 5000
        $kept << Object.new
      end
      report result.leaks.to_h { [_1.location, _1.objects.keys] }, result.notes.join
    RUBY

    assert_equal({ "app.rb:4" => ["String"], "app.rb:5" => ["Object"] }, leaks)
    assert_match(/#{OTHER_GC}.*what holds memory is unknown/o, notes)
  end

  def test_a_running_process_with_another_gc
    listening("exec #{ruby_with(other_gc).dump}, '-e', '$stdout.sync = true; puts; sleep'") do |pid|
      assert_equal OTHER_GC, facts(pid, "gc_stat")["off.heap"]
      assert_match(/\Aok/, ask(pid, "snapshot gc").first)
      ["heap dump", "heap trace on"].each { |request| assert_match(/\Aerror .*#{OTHER_GC}/o, ask(pid, request).first) }
      assert_equal "", File.read("#{folder}/err")
    end
  end

  def test_a_diagnosis_blames_no_line_for_the_heap_and_no_c_library_for_strings
    assert_equal [["growing", "app.rb:4"], ["growing", nil]], diagnosed(<<~RUBY)
      $kept = []
      10.times do |round|
        30_000.times { $list = [$list] }
        100.times { $kept << "x" * 20_000 }
        GC.start
        Mwrap.snapshot.save("out/\#{round}.mwrap")
        sleep 0.05
      end
    RUBY
  end

  def test_pages_of_another_size_leave_the_heap_to_be_searched
    write("app.rb", <<~RUBY)
      GC.const_set(:INTERNAL_CONSTANTS, GC.send(:remove_const, :INTERNAL_CONSTANTS).merge(HEAP_PAGE_SIZE: 131_072))
      require "mwrap"
      Mwrap.start
      $kept = [Object.new]
      puts Mwrap.snapshot.report.notes, Mwrap::Heap.why($kept.first)
    RUBY
    output = succeed(RUBY, "-I#{ROOT}/lib", "app.rb").out

    assert_match(/^Ruby's objects are in no row, because this Ruby's heap pages have 131072 bytes/, output)
    assert_match(/^\$kept → /, output)
  end

  def test_a_ruby_that_lacks_a_private_symbol
    { "rb_argv0" => /no Ruby lines: this Ruby does not export/,
      "rb_iseq_line_no" => /public API.*does not export.* app.rb:1$/m,
      "rb_imemo_name" => /objects are left out.*does not export.* app.rb:1$/m }.each do |symbol, summary|
      write("app.rb", HOARD.lines.first)
      result = succeed("sh", "-c", 'MWRAP_LAUNCH=$$ LD_PRELOAD=$1 exec "$2" app.rb', "sh", lacking(symbol), RUBY)

      assert_match summary, result.err
    end
  end

  def test_nothing_is_off_on_this_ruby
    write("app.rb", 'require "mwrap"; Mwrap.start; Mwrap.snapshot.save("late.mwrap")')
    succeed(RUBY, "-I#{ROOT}/lib", "app.rb")

    refute_match(/\0off\./, File.binread("#{folder}/late.mwrap"))
  end

  private

  def newer = { "LD_PRELOAD" => "#{newer_build}/lib/mwrap/mwrap.so" }
  def other_gc = other_pages("-DOTHER")
  def other_pages(*flags) = { "LD_PRELOAD" => "#{fixture_library("other_gc.c", *ruby_headers, *flags)}:#{LIBRARY}" }
  def words(result) = "#{result.out} #{result.err}".split.join(" ")

  # A copy of the gem that takes this Ruby for a newer one than it knows.
  def newer_build = build_with("MW_NEWEST_KNOWN_RUBY=300")

  # A copy of mwrap.so that asks for the symbol by a name that no Ruby has.
  def lacking(symbol) = write("mwrap.so", File.binread(LIBRARY).gsub("\0#{symbol}\0", "\0#{symbol.upcase}\0"))

  # The launcher would put mwrap.so first.
  def ruby_with(env)
    script = "#!/bin/sh\nLD_PRELOAD='#{env["LD_PRELOAD"]}' exec '#{RUBY}' \"$@\"\n"
    write("ruby", script).tap { |path| File.chmod(0o755, path) }
  end

  def doctors_notes(reason, *command)
    checks = JSON.parse(succeed(*command, "--format", "json").out)["checks"]
    notes = checks.reject { |check| check["result"] == "ok" }
    notes.each { |note| assert_includes note["detail"], reason }.map { |note| note["name"] }
  end

  # The kind and line of each finding, for a script that saves snapshots in out/.
  def diagnosed(source)
    write("app.rb", source)
    FileUtils.mkdir("#{folder}/out")
    succeed(RUBY, "-rmwrap", "app.rb", env: other_gc)
    diagnosis = JSON.parse(mwrap("diagnose", "out", "--format", "json").out)

    assert_match(/#{OTHER_GC}.*lost blocks cannot be looked for/o, diagnosis["notes"].join)
    diagnosis["findings"].map { |finding| finding.values_at("kind", "location") }
  end

  def assert_each_says(reason, *commands)
    commands.each { |command| assert_match(/Because #{reason}, Ruby's heap pages/, words(mwrap(*command))) }
  end
end
