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
    { "" => /has no objects/, "hello\n" => /line 1 is not as/, "\0" * 5000 => /line 1 is not as/,
      %({"a":1}\n) => /line 1 is not as/, "#{object_line(8)}\n{oops\n#{object_line(16)}\n" => /line 2 is not as/,
      "#{object_line(8)}\n" => /no ROOT lines/, gzipped => /damaged gzip|is not as/ }.each do |bytes, message|
      File.binwrite("#{folder}/bad", bytes)
      result = mwrap("heap", "top", "bad")

      assert_equal [2, ""], [result.status.exitstatus, result.out]
      assert_one_line message, result.err
    end
    assert_one_line(/missing cannot be read: No such file/, mwrap("heap", "histo", "missing").err)
    assert_one_line(/cannot be read: Is a directory/, mwrap("heap", "histo", ".").err)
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
