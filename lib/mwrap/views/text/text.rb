# frozen_string_literal: true

require_relative "../../snapshot/grouping"
require_relative "../../support/columns"
require_relative "../../support/terminal"
require_relative "../../support/units"

module Mwrap
  # Views for a terminal. Each takes the result of an analysis, and has #to_s.
  module Text
    WIDTH = 120
    # Rows of a table. A limit of 0 shows every row.
    LIMIT = 20

    # Formats locations and source lines for a terminal: escaped, shortened, and at most `room` columns wide.
    class Labels
      MAX_SOURCE_BYTES = 4 << 20
      WIDE = /[\u1100-\u115F\u2E80-\uA4CF\uAC00-\uD7A3\uF900-\uFAFF\uFF01-\uFF60\u{1F300}-\u{1FAFF}\u{20000}-\u{3FFFD}]/

      def self.width(text) = text.size + text.scan(WIDE).size
      def self.take(text, room) = text.each_char.take_while { |character| (room -= width(character)) >= 0 }.join

      def self.cut(text, room)
        text = Terminal.escape(text)
        width(text) <= room ? text : "#{take(text, room - 3)}..."
      end

      def initialize(snapshots)
        @facts = snapshots.map(&:facts).max_by { |facts| facts.number("time") } || snapshots.fetch(0).facts
        @paths = Paths.new(@facts.libraries)
        @folder = "#{@facts.text("folder")}/"
        @short_files = {}
      end

      def path(text, room) = keep_end(Terminal.escape(shorten(text)), room)

      def frame(frame, room)
        source = frame.source unless frame.object
        return Labels.cut(frame.label, room) unless source
        return path(source, room) unless frame.name

        name = method_name(frame.name.to_s, shorten(source), room - 3)
        "#{name} (#{path(source, room - width(name) - 3)})"
      end

      # Shortens each absolute path in a location or a frame's label.
      def shorten_all(text) = text.gsub(%r{(?<=\A|\(|<- )/[^()]+?:-?\d+(?=\z|\)| <-)}) { |path| shorten(path) }

      # The same for a frame's label, but faster, as a file is shortened only once.
      def short_label(frame)
        file = frame.file.to_s
        return shorten_all(frame.label) if frame.object || !file.match?(%r{\A/[^()]+\z})

        Frame.new(frame.name, file: @short_files[file] ||= shorten(file), line: frame.line).label
      end

      # The steps from a root to an object, with the paths of blocks shortened.
      def chain(steps) = steps.map { |step| step.gsub(%r{(?<=the block at )/[^()]+}) { shorten_all(_1) } }.join(" → ")

      # The source code at `path:line`, or nil if the file has changed since the snapshot.
      def source(location)
        file, _, line = location.rpartition(":")
        return unless line.match?(/\A[1-9]\d{0,8}\z/) && !file.include?("\0")

        file = "#{@folder}#{file}" unless file.start_with?("/")
        File.foreach(file, mode: "rb").lazy.drop(line.to_i - 1).first.to_s.strip.tr("\t", " ") if unchanged?(file)
      rescue SystemCallError
        nil
      end

      private

      def unchanged?(file)
        stat = File.stat(file)
        stat.file? && stat.size.between?(1, MAX_SOURCE_BYTES) && stat.mtime.to_f * 1000 < @facts.number("time") + 1
      end

      def shorten(text)
        short = @paths.shorten(text)
        @folder.size > 2 ? short.delete_prefix(@folder) : short
      end

      def width(text) = Labels.width(text)

      # If room is short, drops the method's modules first, and then leaves room for only the path's file name.
      def method_name(name, path, room)
        name = name.sub(/\A(?:\w+::)+/, "") if width(name) + width(path) > room
        Labels.cut(name, [room / 2, room - width(path[%r{[^/]*\z}].to_s) - 4].max)
      end

      def keep_end(text, room)
        return text if width(text) <= room

        "...#{Labels.take(text.reverse, room - 3).reverse.sub(%r{\A[^/]+(?=/)}, "")}"
      end
    end

    # Describes where a row's blocks were made, in lines for a table.
    class Places
      SOURCE_ROWS = 5

      def initialize(snapshots)
        @labels = Labels.new(snapshots)
        @titles = snapshots.to_h { |snapshot| [Grouping.process(snapshot.facts), snapshot.title] }
        @paths = Paths.new(snapshots.fetch(0).facts.libraries)
      end

      # The first few rows also get their source line.
      def describe(row, by, index, room)
        return stack(row.frames, room) if by == :stack

        location = row.location
        return [Labels.cut("#{location} #{@titles[location]}", room)] if by == :process
        return [Labels.cut(location, room)] if %i[tag class].include?(by) || location.end_with?(")")

        source = index < SOURCE_ROWS ? @labels.source(location).to_s : ""
        [@labels.path(location, room), ("  #{Labels.cut(source, room - 2)}" unless source.empty?)].compact
      end

      # Says where a row grows fastest, leaving out what the row already shows. A path is never wrapped.
      def origin(origin, by, location, room)
        whose = whose(origin, by)
        place = ("at #{@labels.path(origin.line, room - 3)}" unless by == :stack || origin.line == location)
        return [] if whose.empty? && !place

        whole = "grows most #{[*whose, *place].join(", ")}"
        return [whole] if Labels.width(whole) <= room

        [*Terminal.wrap("grows most #{whose.join(", ")}".strip, room), place].compact
      end

      def stack(frames, room) = Stack.new(frames, @labels, @paths).lines(room)

      private

      def whose(origin, by)
        [("in process #{origin.pid}" if @titles.size > 1 && by != :process),
         ("under #{Terminal.escape(origin.tag.to_s)}" if origin.tag && by != :tag)].compact
      end
    end

    # Abridges a stack to its innermost frames and the application's own. Other runs of frames get one line.
    class Stack
      INNERMOST = 12

      def initialize(frames, labels, paths)
        @frames = frames
        @labels = labels
        @paths = paths
        @own = frames.map { |frame| !frame.object && paths.app?(frame.file.to_s) }
        @entry = @own.index(true) || frames.size
      end

      def lines(room)
        @frames.first(1).map { |frame| @labels.frame(frame, room) } + callers(room - 2).map { |line| "  #{line}" }
      end

      private

      def callers(room)
        (1...@frames.size).chunk { |at| shown?(at) }.flat_map do |shown, run|
          frames = run.map { |at| @frames.fetch(at) }
          shown || run.one? ? listed(frames, room) : [folded(frames, room)]
        end
      end

      # An outermost frame with no file is a thread's name.
      def shown?(at) = @own[at] || at < [@entry, INNERMOST].min || (at == @frames.size - 1 && !@frames.fetch(at).file)

      def listed(frames, room)
        frames.chunk(&:label).flat_map do |_, same|
          line = @labels.frame(same.fetch(0), room)
          same.size > 2 ? [line, "(#{same.size - 1} more of the same)"] : [line] * same.size
        end
      end

      # One line for a run of hidden frames. It names as many of their gems as fit, innermost first.
      def folded(frames, room)
        gems = frames.filter_map { |frame| @paths.gem_name(frame.file.to_s) }.uniq.map { |name| Terminal.escape(name) }
        lines = gems.size.downto(1).map do |count|
          "(#{frames.size} frames in #{gems.first(count).join(", ")}#{", ..." if count < gems.size})"
        end
        lines.find { |line| Labels.width(line) <= room } || "(#{frames.size} more frames)"
      end
    end
  end
end
