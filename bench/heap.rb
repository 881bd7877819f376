# frozen_string_literal: true

# `mwrap heap top` against a bare JSON.parse of each line.  OBJECTS=2000000,20000000
require_relative "support"

DUMP = File.join(Bench::SCRATCH, "heap.json")
MAKE = <<~RUBY
  require "objspace"
  Order = Struct.new(:number, :lines, :note)
  BACKLOG = Array.new(Integer(ARGV[1]) / 4) { |n| Order.new(n, [format("line %d ", n) * 12], "note \#{n}" * 9) }
  GC.start
  File.open(ARGV[0], "w") { |file| ObjectSpace.dump_all(output: file) }
RUBY

# The least CPU seconds of three runs, and the peak RSS.
def measure(*command, runs: 3)
  report = File.join(Bench::SCRATCH, "report")
  Array.new(runs) do
    system("time", "--format=%U %S %M", "--output=#{report}", RbConfig.ruby, *command, out: File::NULL, exception: true)
    user, kernel, kilobytes = File.read(report).split.map { |figure| Float(figure) }
    [user + kernel, kilobytes * 1024]
  end.min
end

FileUtils.mkdir_p(Bench::SCRATCH)
rows = ENV.fetch("OBJECTS", "2000000,20000000").split(",").map.with_index do |objects, index|
  system(RbConfig.ruby, "-e", MAKE, DUMP, objects, exception: true)
  seconds, peak = measure(File.join(Bench::ROOT, "bin/mwrap"), "heap", "top", DUMP, runs: index.zero? ? 3 : 1)
  parse, = measure("-rjson", "-e", "File.foreach(ARGV[0]) { |line| JSON.parse(line) }", DUMP, runs: 1) if index.zero?
  [objects, "#{File.size(DUMP) / 1_000_000} MB", format("%.1f s", seconds), format("%.0f MB", peak / 1e6),
   parse ? format("%.1f s", parse) : ""]
ensure
  FileUtils.rm_f(DUMP)
end
Bench.table(["Objects", "File", "`heap top`", "its peak RSS", "`JSON.parse`"], rows)
