# frozen_string_literal: true

require "test_helper"
require "support/heap_dumps"
require "support/listening"
require "zlib"

class HeapRedactTest < MwrapTest
  include HeapDumps
  include Listening

  # Each is built as the program runs, so that its source is no String that has it.
  SECRETS = <<~'RUBY'
    word = "sec" + "ret"
    KEPT = ["#{word} plain", "#{word} \"quoted\", \"value\":\"x\\", "#{word}\n" * 40_000, "#{word}_symbol".to_sym, { "#{word} key" => 1 }]
    Thread.new { Thread.current.name = "#{word} thread"; Thread.current[:"#{word} job"] = [1]; sleep }
    sleep 0.05
  RUBY

  def test_no_way_of_redacting_leaves_a_string_or_changes_a_figure
    listening("#{SECRETS}puts 'ready'; sleep") do |pid|
      succeed(*LAUNCHER, "heap", "dump", pid.to_s, "-o", "whole.json")
      succeed(*LAUNCHER, "heap", "dump", pid.to_s, "--redact", "-o", "asked.json")
    end
    observe("#{SECRETS}report Mwrap::Heap.dump('own.json', redact: true)")
    succeed(*LAUNCHER, *%w[heap redact whole.json -o copy.json])

    assert_includes read("whole.json"), "secret_symbol"
    %w[asked.json own.json copy.json].each do |name|
      refute_includes read(name), "secret", name
      assert_empty heap("histo", name)["notes"]
    end
    assert_equal heap("top", "whole.json"), heap("top", "copy.json")
  end

  def test_dumps_as_people_have_them
    text = "#{[object_line(8, type: "STRING", value: "secret"), root_line("vm", [8])].join("\r\n")}\r\n"
    { "bom.json" => "\uFEFF#{text}", "wide.json" => "\uFEFF#{text}".encode("UTF-16LE"), "zipped.gz" => Zlib.gzip(text),
      "cut.json" => %(#{text}{"address":"0x10", "type":"STRING", "value":"secret and) }.each do |name, bytes|
      File.binwrite("#{folder}/#{name}", bytes)
      succeed(*LAUNCHER, "heap", "redact", name, "-o", "out.json.gz")

      refute_includes Zlib.gunzip(read("out.json.gz")), "secret"
      assert_equal 1, heap("histo", "out.json.gz")["objects"], name
    end
  end

  def test_a_file_can_be_redacted_in_place_and_one_that_is_no_dump_is_left_alone
    write_dump("heap.json", object_line(8, type: "STRING", value: "secret"))
    succeed(*LAUNCHER, *%w[heap redact heap.json -o heap.json])
    write("notes.txt", "secret\n")
    refused = mwrap(*%w[heap redact notes.txt -o notes.txt])

    refute_includes read("heap.json"), "secret"
    assert_equal [2, "secret\n"], [refused.status.exitstatus, read("notes.txt")]
    assert_one_line(/notes.txt is no heap dump/, refused.err)
  end

  private

  def read(name) = File.binread("#{folder}/#{name}")
end
