# frozen_string_literal: true

require_relative "snapshot"
require_relative "symbolizer/binutils"
require_relative "symbolizer/object_file"

module Mwrap
  # Names native frames from the libraries on this machine. No name is better than a wrong one.
  class Symbolizer
    def initialize
      @binutils = Binutils.new
      @objects = {}
      @unusable = []
    end

    # { position => [function, source file, line] }, for those positions that have a name.
    def resolve(path, build_id, positions, facts)
      path = locate(path, facts)
      return {} unless path

      object = @objects.fetch([path, build_id]) { @objects[[path, build_id]] = open_object(path, build_id, facts) }
      object ? object.resolve(positions) : {}
    end

    def problems
      tools = @binutils.missing.join(" and ")
      return ["Native frames lack names or lines: #{tools} cannot be run. Install binutils."] unless tools.empty?
      return [] if @unusable.empty?

      ["Missing or changed since the snapshot, so shown as offsets: #{@unusable.uniq.join(", ")}."]
    end

    private

    # Always absolute, so that no tool takes it for a flag.
    def locate(path, facts)
      path = facts.bytes("executable") if path == facts.bytes("program")
      return if path.empty? || path.start_with?("linux-vdso")

      path = "#{facts.bytes("folder")}/#{path}" unless path.start_with?("/")
      path if path.start_with?("/") && !path.include?("\0")
    end

    def open_object(path, build_id, facts)
      return ObjectFile.new(path, build_id, @binutils) if same?(path, build_id, facts)

      @unusable << Snapshot::Facts.text(File.basename(path))
      nil
    end

    # With no build id, the file's date is all there is to go by.
    def same?(path, build_id, facts)
      return false unless File.file?(path) && File.readable?(path) && @binutils.build_id(path) == build_id

      !build_id.empty? || File.mtime(path).to_f * 1000 <= facts.number("time")
    end
  end
end
