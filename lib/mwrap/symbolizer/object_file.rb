# frozen_string_literal: true

module Mwrap
  class Symbolizer
    # The functions of one library or program.
    class ObjectFile
      DEBUG_FOLDER = "/usr/lib/debug/.build-id"

      def initialize(path, build_id, binutils)
        @path = path
        @binutils = binutils
        @known = {}
        debug = "#{DEBUG_FOLDER}/#{build_id[0, 2]}/#{build_id[2..]}.debug"
        all = binutils.functions(path, "--dynamic") + binutils.functions(File.file?(debug) ? debug : path)
        # Of a function's aliases, the shortest is the one that people know.
        @functions = all.sort_by { |start, _, name| [start, name.size] }.uniq(&:first)
      end

      # A position is a return address, which may be the next function's first byte. The call is before it.
      def resolve(positions)
        named = positions.uniq.select { |position| !@known.key?(position) && function_at(position - 1) }
        lines = @binutils.lines(@path, named.map(&:pred))
        named.each do |position|
          file, line = lines[position - 1]
          @known[position] = [text(function_at(position - 1).to_s), file && text(file), line]
        end
        @known
      end

      private

      def text(bytes) = Snapshot::Facts.text(bytes)

      # The nearest symbol is not enough: in a stripped library it is some other function's.
      def function_at(address)
        following = @functions.bsearch_index { |function| function.first > address } || @functions.size
        return if following.zero?

        start, size, name = @functions[following - 1]
        name if address < start + size
      end
    end
  end
end
