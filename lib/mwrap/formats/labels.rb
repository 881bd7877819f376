# frozen_string_literal: true

require_relative "../terminal"

module Mwrap
  module Formats
    # Makes locations and source lines fit for a terminal: escaped, short, and no wider than the room.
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
        @paths = Report::Paths.new(@facts.libraries)
        @folder = "#{@facts.text("folder")}/"
      end

      def path(text, room) = keep_end(Terminal.escape(shorten(text)), room)

      def frame(frame, room)
        source = frame.source unless frame.object
        return keep_start(frame.label, room) unless source
        return path(source, room) unless frame.name

        name = method_name(frame.name.to_s, shorten(source), room - 3)
        "#{name} (#{path(source, room - width(name) - 3)})"
      end

      # Each whole path in a location or a frame's label.
      def shorten_all(text) = text.gsub(%r{(?<=\A|\(|<- )/[^()]+?:-?\d+(?=\z|\)| <-)}) { |path| shorten(path) }

      def keep_start(text, room) = Labels.cut(text, room)

      # The code at `path:line`, unless the file has changed since.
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

      # Where room is short, the modules go first, and then the path's folders.
      def method_name(name, path, room)
        name = name.sub(/\A(?:\w+::)+/, "") if width(name) + width(path) > room
        keep_start(name, [room / 2, room - width(path[%r{[^/]*\z}].to_s) - 4].max)
      end

      def keep_end(text, room)
        return text if width(text) <= room

        "...#{Labels.take(text.reverse, room - 3).reverse.sub(%r{\A[^/]+(?=/)}, "")}"
      end
    end
  end
end
