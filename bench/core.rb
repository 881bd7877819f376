# frozen_string_literal: true

# How long `mwrap leaks CORE` takes, and how much memory. It needs 3 GB of disk, and cores in the working folder.
require "json"
require "tmpdir"
require_relative "support"

MWRAP = [RbConfig.ruby, "#{Bench::ROOT}/bin/mwrap"].freeze
CASES = [["shuffled array", 1_000_000], ["shuffled array", 10_000_000], ["shuffled array", 10_000_000, MWRAP],
         ["shuffled tree", 10_000_000], ["list", 10_000_000], ["shuffled list", 10_000_000]].freeze

def measure(*command)
  output = IO.popen(["time", "-o", "usage", "-qf", "%e %M", *MWRAP, *command, "--format", "json"], &:read)
  seconds, kilobytes = File.read("usage").split.map { |figure| Float(figure) }
  [JSON.parse(output), format("%.1f", seconds), (kilobytes * 1024 / 1e6).round]
end

Dir.mktmpdir do |folder|
  Dir.chdir(folder) do
    system("gcc", "-O1", "-fno-builtin", "#{__dir__}/core.c", "-o", "subject", exception: true)
    rows = CASES.map do |shape, blocks, launcher|
      system(*launcher, "./subject", shape, blocks.to_s, rlimit_core: Process.getrlimit(:CORE).last)
      core = Dir.glob("core*").first || abort("The kernel wrote no core here.")
      leaks, *figures = measure("leaks", core)
      [shape, launcher ? "yes" : "no", blocks, (File.size(core) / 1e6).round, leaks["lost_blocks"], *figures,
       *measure("memory", core).drop(1)].tap { File.delete(core) }
    end
    Bench.table(["Shape", "tracked", "blocks", "core, MB", "lost", "leaks, s", "MB", "memory, s", "MB"], rows)
  end
end
