# frozen_string_literal: true

require_relative "../formats/units"
require_relative "../heap"
require_relative "../progress"
require_relative "../snapshot"
%w[extension input node].each { |file| require_relative file }

module Mwrap
  module Heap
    # A file of ObjectSpace.dump_all, read into a graph.
    class Dump
      # It is no dump, or cannot be read.
      class Invalid < Error; end

      HOW = "Make one with `mwrap heap dump PID` or ObjectSpace.dump_all."
      # Ruby's own dumps have a few references to objects that they leave out.
      USUAL_ABSENT_SHARE = 0.02

      Sum = Struct.new(:node, :objects, :bytes)

      attr_reader :name, :graph, :objects, :bytes

      # `-` is standard input. The graph is freed when the block ends.
      def self.open(path, progress: Progress.new(nil), fingerprints: false, &block)
        new(path == "-" ? "standard input" : Snapshot::Facts.text(path), fingerprints).use(path, progress, &block)
      end

      def initialize(name, fingerprints)
        @name = name
        @graph = Graph.new(fingerprints)
      end

      def use(path, progress)
        read(path, progress)
        yield self
      rescue NoMemoryError
        raise Invalid, "#{name}: there is not enough memory for this dump."
      ensure
        progress.clear
        graph.close
      end

      def node(number) = Node.new(graph, number)
      def roots = graph.references(0).map { |number| node(number) }
      def sums(rows) = rows.map { |number, count, bytes| Sum.new(node(number), count, bytes) }

      def sum_objects(by_origin: false, among: nil, except: nil)
        sums(graph.sum_objects(by_origin, among, except))
      end

      def need_roots
        raise Invalid, "#{name} has no ROOT lines, so nothing in it can be traced. #{HOW}" if @roots.zero?
      end

      def summary = "#{Formats::Units.count(objects)} objects, #{Formats::Units.bytes(bytes)}"

      # What a reader must know to trust the figures.
      def notes
        absent = "#{Formats::Units.count(@absent)} objects that it refers to are missing"
        repeated = "#{name} has #{Formats::Units.count(@repeated)} addresses more than once, as when dumps are " \
                   "joined. The first of each counts."
        [("#{name} is cut short: #{absent}. Figures cover what is there." if cut_short?),
         ("#{name} seems cut short: #{absent}." if !cut_short? && @absent > objects * USUAL_ABSENT_SHARE),
         (repeated if @repeated.positive?)].compact
      end

      private

      def cut_short? = @unfinished_gzip || @ends_in_a_line.positive? || @marks.odd?

      def read(path, progress)
        path == "-" ? feed($stdin.binmode, progress) : File.open(path, "rb") { |file| feed(file, progress) }
        progress.show { "Analysing #{name}" }
        problem = graph.finish
        raise Invalid, "#{name} #{problem}. #{HOW}" if problem

        @objects, @bytes, @roots, @repeated, @absent, @marks, @ends_in_a_line = graph.totals
      rescue SystemCallError => e
        raise Invalid, "#{name} cannot be read: #{Terminal.reason(e)}."
      rescue Zlib::Error => e
        raise Invalid, "#{name} is a damaged gzip file: #{e.message}. Copy it again."
      end

      def feed(io, progress)
        input = Input.new(io)
        input.each_piece do |piece|
          line, problem = graph.feed(piece)
          raise Invalid, "#{name}: line #{line} #{problem}. #{HOW}" if problem

          progress.show { "Reading #{name}: #{input.progress}" }
        end
        @unfinished_gzip = input.cut_short?
      end
    end
  end
end
