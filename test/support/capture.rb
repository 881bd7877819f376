# frozen_string_literal: true

require_relative "raw_snapshot"

# Runs a script under the launcher and reads the snapshots that it leaves.
module Capture
  private

  def capture(source, *options, flags: [], env: {})
    FileUtils.rm_rf("#{folder}/out")
    write("app.rb", source)
    result = succeed(*Children::LAUNCHER, "--out", "out", *options, Children::RUBY, "-rfiddle", *flags, "app.rb",
                     env: env)

    assert_empty result.err
    snapshots.last
  end

  def snapshots = Dir.glob("#{folder}/out/*.mwrap").map { |path| RawSnapshot.new(path) }
end
