# frozen_string_literal: true

require "test_helper"
require "support/heap_dumps"
require "pty"
require "zlib"

class HeapInputTest < MwrapTest
  include HeapDumps

  def test_a_dump_reads_the_same_however_it_was_saved
    text = real_dump
    expected = heap("histo", "heap.json")
    half = text.bytesize / 2
    { crlf: text.gsub("\n", "\r\n"), marked: "\xEF\xBB\xBF".b + text, unended: text.chomp, spaced: "\n#{text}\n\n",
      gzipped: Zlib.gzip(text), two_members: "#{Zlib.gzip(text[0, half])}#{Zlib.gzip(text[half..])}\0\0",
      utf16: "\uFEFF#{text.dup.force_encoding("UTF-8").scrub}".encode("UTF-16LE") }.each do |name, bytes|
      File.binwrite("#{folder}/#{name}", bytes)

      assert_equal expected, heap("histo", name.to_s), name
    end
    assert_equal expected, heap("histo", "-", in: "#{folder}/gzipped")
  end

  def test_a_dump_that_was_cut_short_is_used_and_says_so
    text = real_dump
    [text[0, text.size / 2].chomp.chop, text.lines.first(2000).join, Zlib.gzip(text)[0, 30_000]].each do |bytes|
      File.binwrite("#{folder}/cut", bytes)
      result = succeed(*LAUNCHER, "heap", "top", "--format=json", "cut")

      assert_one_line(/cut (is|seems) cut short/, result.err)
      refute_empty JSON.parse(result.out)["rows"]
    end
  end

  def test_reads_ruby_2_7s_dump
    result = heap("top", File.join(ROOT, "test/fixtures/heap/ruby-2.7.json.gz"))

    assert_equal [[], "module Shop"], [result["notes"], row_for(result, "Array")["path"][-2]]
    assert_operator row_for(result, "Array")["retained_bytes"], :>, 300 * 3000
  end

  def test_anything_else_gets_a_clear_error
    gzipped = Zlib.gzip(real_dump).tap { |bytes| bytes[5000, 50] = "x" * 50 }
    { "" => /has no objects/, "hello\n" => /bad is not as/, "\0" * 500_000 => /line 1 is not as/,
      %({"a":1}\n) => /bad is not as/, %({"type":"log"}\n) * 5000 => /line 1 is not as/, '{"ad' => /bad is not as/,
      "#{object_line(8)}\n" => /no ROOT lines/, gzipped => /damaged gzip/ }.each do |bytes, message|
      File.binwrite("#{folder}/bad", bytes)
      result = mwrap("heap", "top", "bad")

      assert_equal [2, ""], [result.status.exitstatus, result.out]
      assert_one_line message, result.err
    end
    assert_one_line(/missing cannot be read: No such file/, mwrap("heap", "histo", "missing").err)
    assert_one_line(/first run `mwrap heap dump 123 -o FILE`/, mwrap("heap", "top", "123").err)
    assert_one_line(/cannot be read: Is a directory/, mwrap("heap", "histo", ".").err)
  end

  def test_paths_and_methods_may_hold_any_bytes
    paths = ["C:\\app\\new\\", 'say "hi"', "two\n\nlines", "größe_✓", "\xFF".b, %(a", "line":5, }\n{"b), %(a","b":"c)]
    run_dumping(<<~RUBY)
      ObjectSpace.trace_object_allocations_start
      $kept = #{paths.map(&:b)}.map(&:b).map do |path|
        Object.define_method(path, &eval("proc { Array.new(300) { [] } }", nil, path, 7))
        send(path)
      end
      def größe_✓ = Array.new(3000) { [] }
      $more = größe_✓
      dump("heap.json")
    RUBY
    result = heap("histo", "heap.json", "--by", "line")
    counts = result["rows"].select { |row| row["class"] == "Array" }.to_h { |row| row.values_at("location", "count") }

    assert_empty result["notes"]
    paths.each { |path| assert_equal 301, counts.fetch("#{path == "\xFF".b ? '\xFF' : path}:7") }
    assert_equal 3001, counts.fetch("app.rb:6")
  end

  def test_names_read_the_same_whether_or_not_ruby_escaped_them
    write_dump("heap.json", *<<~'LINES'.lines(chomp: true), <<~STALE)
      {"address":"0x10", "type":"CLASS", "name":"form<"a", "b">", "memsize":1}
      {"address":"0x11", "type":"CLASS", "name":"form<\"a\", \"b\">", "memsize":1}
      {"address":"0x12", "type":"CLASS", "real_class_name":"two
      lines\", "singleton":true, "memsize":1}
      {"address":"0x20", "type":"OBJECT", "class":"0x10", "memsize":40}
      {"address":"0x21","class":"0x11","file":"a\"","imemo_type":"x","line":1,"memsize":40,"type":"OBJECT"}
    LINES
      {"address":"0x22", "type":"OBJECT", "class":"0x12", "file":"a", "line":1, "method":"\\u00ff\0"}
      {"", "generation":1, "memsize":50}
    STALE
    result = heap("histo", "heap.json")

    assert_empty result["notes"]
    assert_equal([80, 50], ['form<"a", "b">', "two\nlines\\"].map { |name| row_for(result, name)["bytes"] })
  end

  def test_other_bad_lines_are_skipped_and_counted
    lines = real_dump.lines
    bad = ["{oops\n", %({"address":"0x8", "type":"STRING", "file":"cut\n), "\0\xFF\n".b, %({"type":"OBJECT"}\n),
           %({"address":"0x8", "type":"ARRAY", "references":["0x10", "0xZ"], "memsize":999}\n),
           %({"address":"0x8", "type":"STRING", "value":"cu{"address":"0x10", "type":"STRING", "memsize":40}\n)]
    bad.each_with_index { |line, index| lines.insert(500 * (index + 1), line) }
    File.binwrite("#{folder}/bad", ["\nBooting\n", *lines, "Done"].join)
    result = heap("histo", "bad")

    assert_equal heap("histo", "heap.json").except("notes"), result.except("notes")
    assert_equal ["In bad, 8 lines were malformed and skipped, starting at line 2. Figures cover the rest."],
                 result["notes"]
    assert_includes succeed(*LAUNCHER, "heap", "top", "bad").out, "8 lines were malformed"
  end

  def test_names_stay_text_and_shapes_are_no_roots
    File.binwrite("#{folder}/heap.json", <<~LINES.b)
      {"address":"0x999", "type":"SHAPE", "id":0, "depth":0, "shape_type":"ROOT", "edges":1, "memsize":40}
      {"type":"ROOT", "root":"vm", "references":["0x20"]}
      {"address":"0x10", "type":"CLASS", "name":"A\e[2J"\xFF", "memsize":1}
      {"address":"0x20", "type":"OBJECT", "class":"0x10", "memsize":40}
    LINES
    out = succeed(*LAUNCHER, "heap", "top", "heap.json").out

    assert_includes out, "2 objects"
    assert_includes out, 'A\x1B[2J"\xFF 0x20'
  end

  def test_shows_progress_on_a_terminal
    real_dump
    PTY.open do |screen, terminal|
      Process.wait(spawn(ENVIRONMENT, *LAUNCHER, "heap", "histo", "heap.json", chdir: folder, err: terminal, out: File::NULL))

      assert_match(/\A\r\e\[KReading heap.json: [\d.]+ kB of .*\r\e\[K\z/m, screen.read_nonblock(10_000))
    end
  end

  private

  def real_dump
    run_dumping("$text = \"\\xFF\\\"\\\\\" * 50; dump('heap.json')")
    File.binread("#{folder}/heap.json")
  end
end
