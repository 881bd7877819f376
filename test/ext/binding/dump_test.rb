# frozen_string_literal: true

require "test_helper"

class DumpTest < MwrapTest
  ONE_LINE = <<~RUBY
    require "pathname"
    require "stringio"
    def take = Fiddle.malloc(9_000_000)
    2.times { take }
    Mwrap.reset
    2.times { take }
  RUBY
  LINE = "        18000000            2 app.rb:3\n"

  def test_writes_to_anything_with_write
    assert_equal [nil, LINE, LINE, LINE, LINE], observe(<<~RUBY)
      #{ONE_LINE.chomp}
      sink = Struct.new(:text) { def write(more) = text << more }.new(+"")
      result = Mwrap.dump(string = StringIO.new, 1 << 20)
      [sink, Pathname("path"), File.open("file", "w")].each { |target| Mwrap.dump(target, 1 << 20) }
      report result, string.string, sink.text, File.read("path"), File.read("file")
    RUBY
  end

  def test_writes_every_location_to_stderr_by_default
    rows = dump_rows(observe("#{ONE_LINE}$stderr = StringIO.new; Mwrap.dump; report $stderr.string"))

    assert_equal [18_000_000, 2], rows["app.rb:3"]
  end

  def test_refuses_what_cannot_be_written_to
    assert_equal [TypeError, TypeError, TypeError, IOError], observe(<<~RUBY)
      calls = [["file.txt"], [2], [$stderr, "1"], [File.open(File::NULL, "w").tap(&:close)]]
      report calls.map { |arguments| error_from { Mwrap.dump(*arguments) } }
    RUBY
  end

  def test_a_file_name_cannot_forge_a_line_or_reach_the_terminal
    rows = dump_rows(observe(<<~'RUBY'))
      require "stringio"
      eval("Fiddle.malloc(1001)", binding, "a\n1 1 b\e[2J\u009b.rb")
      report StringIO.new.tap { |io| Mwrap.dump(io) }.string
    RUBY

    assert_includes rows.keys, 'a\x0A1 1 b\x1B[2J\xC2\x9B.rb:1'
  end
end
