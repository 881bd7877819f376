# frozen_string_literal: true

require_relative "../../support/progress"
require_relative "../../support/units"
require_relative "../../support/extension"
require_relative "heap"
require_relative "input"

module Mwrap
  module Heap
    # A file of ObjectSpace.dump_all, read into a graph.
    class Dump
      # The file is not a dump, or cannot be read.
      class Invalid < Error; end

      HOW = "Make one with `mwrap heap dump PID` or ObjectSpace.dump_all."
      # Ruby's own dumps have a few references to objects that they leave out.
      USUAL_ABSENT_SHARE = 0.02

      COVERAGE_NOTES = {
        nil => "has no figures for what C libraries hold, so an extension's objects may retain far more than is " \
               "shown. `mwrap heap dump` of a tracked process has them.",
        "sampled" => "is of a sampled process, so C memory is an estimate, and may be too low.",
        "late" => "is of a process whose tracking began late, so older C memory is left out."
      }.freeze

      Sum = Struct.new(:node, :objects, :bytes)

      attr_reader :name, :graph, :objects, :bytes

      # `-` is standard input. The graph is freed when the block ends.
      def self.open(path, progress: Progress.new(nil), fingerprints: false, &block)
        new(path == "-" ? "standard input" : Terminal.utf8(path), fingerprints).use(path, progress, &block)
      end

      # The same for a running process, with no file between.
      def self.download(download, name, &) = new(name, false).use(download, Progress.new(nil), &)

      def initialize(name, fingerprints)
        @name = name
        @graph = Graph.new(fingerprints)
      end

      def use(source, progress)
        read(source, progress)
        yield self
      rescue NoMemoryError
        raise Invalid, "#{name}: there is not enough memory for this dump."
      ensure
        progress.clear
        graph.close
      end

      # Takes the next piece of the dump's text.
      def write(piece)
        line, problem = graph.feed(piece)
        raise Invalid, "#{name}: line #{line} #{problem}. #{HOW}" if problem

        piece.bytesize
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

      def title = "#{name}: #{Units.count(objects)} objects, #{Units.bytes(bytes)}"

      # Warnings about the accuracy of the figures.
      def notes
        absent = "#{Units.count(@absent)} objects that it refers to are missing"
        repeated = "#{name} has #{Units.count(@repeated)} addresses more than once, as when dumps are " \
                   "joined. The first of each counts."
        [("#{name} is cut short: #{absent}. Figures cover what is there." if cut_short?),
         ("#{name} seems cut short: #{absent}." if !cut_short? && @absent > objects * USUAL_ABSENT_SHARE),
         (repeated if @repeated.positive?), (skipped_note if @skipped.positive?)].compact
      end

      # For a result that has retained sizes.
      def native_note = COVERAGE_NOTES[graph.coverage]&.then { |text| "#{name} #{text}" }

      private

      def skipped_note
        lines = @skipped == 1 ? "1 line was" : "#{Units.count(@skipped)} lines were"
        "In #{name}, #{lines} malformed and skipped, starting at line #{@first_skipped}. Figures cover the rest."
      end

      def cut_short? = @unfinished_gzip || @ends_in_a_line.positive? || @marks.odd?

      def read(source, progress)
        source.is_a?(String) ? Input.open(source) { |input| feed(input, progress) } : source.copy_to(self) { nil }
        progress.show { "Analysing #{name}" }
        problem = graph.finish
        raise Invalid, "#{name} #{problem}. #{HOW}" if problem

        @objects, @bytes, @roots, @repeated, @absent, @marks, @ends_in_a_line, @skipped, @first_skipped = graph.totals
      rescue SystemCallError => e
        raise Invalid, "#{name} cannot be read: #{Terminal.reason(e)}."
      rescue Zlib::Error => e
        raise Invalid, "#{name} is a damaged gzip file: #{e.message}. Copy it again."
      end

      def feed(input, progress)
        input.each_piece do |piece|
          write(piece)
          progress.show { "Reading #{name}: #{input.progress}" }
        end
        @unfinished_gzip = input.cut_short?
      end
    end

    # An object or a root in a dump.
    class Node
      ROLES = %i[absent object internal module root stack_root].freeze
      # A path with more steps than this has its middle left out.
      LONGEST_PATH = 40
      ROOTS = { "vm" => "the VM", "machine_context" => "a machine stack", "global_tbl" => "global variables",
                "global_list" => "globals of C code", "end_proc" => "at_exit blocks",
                "global_symbols" => "Ruby's table of symbols" }.freeze

      attr_reader :number, :bytes, :label, :role, :detail, :own_name

      def initialize(graph, number)
        @graph = graph
        @number = number
        @address, role, @bytes, *texts = graph.describe(number)
        @role = ROLES.fetch(role)
        label, @own_name, @holder, @detail, @variable = texts.map { |text| text && Terminal.utf8(text) }
        @label = label.to_s
      end

      def address = format("0x%x", @address)
      def root? = %i[root stack_root].include?(role)
      def retained_bytes = @graph.retained(number)
      def native_bytes = @graph.retained_native(number)
      def generation = @graph.origin(number).last
      def file = @graph.origin(number).first&.then { |path| Terminal.utf8(path) }
      def location = file&.then { |path| "#{path}:#{@graph.origin(number)[1]}" }
      def references = @graph.references(number).map { |other| Node.new(@graph, other) }

      # The node's text as one step of a path.
      def step
        return "root #{@own_name}#{" (#{ROOTS[@own_name.to_s]})" if ROOTS.key?(@own_name)}" if root?
        return named_step if @holder

        name = role == :module && @own_name ? "#{label.downcase} #{@own_name}" : label
        detail ? "#{name} (#{detail})" : name
      end

      # The same after another node. Objects of other classes may have it too, in variables that are not on the path.
      def step_from(before)
        owner, variable = @variable&.split("@", 2)
        before && owner == before.label ? "@#{variable} (#{label})" : step
      end

      # The steps of the shortest path from a root, with this one last. Empty if there is no path. A path that stands
      # for many objects has no `variables`, since those may differ.
      def path(variables: true)
        numbers = @graph.path(number)
        hidden = numbers.size - LONGEST_PATH
        return steps(numbers, variables) unless hidden > 1

        [*steps(numbers.first(LONGEST_PATH / 2), variables), "(#{Units.count(hidden)} more steps)",
         *steps(numbers.last(LONGEST_PATH / 2), variables)]
      end

      private

      def named_step = role == :internal ? @holder.to_s : "#{@holder} (#{[label, *detail].join(", ")})"

      def steps(numbers, variables)
        nodes = numbers.map { |other| Node.new(@graph, other) }
        all = variables ? nodes.zip([nil, *nodes]).map { |node, before| node.step_from(before) } : nodes.map(&:step)
        with_repeats_counted(all)
      end

      def with_repeats_counted(steps)
        steps.chunk(&:itself).map { |step, run| run.one? ? step : "#{step} ×#{run.size}" }
      end
    end

    # What an analysis of dumps found. Rows are plain Hashes, and `totals` are figures of the whole.
    class Result
      attr_reader :rows, :notes, :totals

      def initialize(rows, notes, totals = {})
        @rows = rows
        @notes = notes
        @totals = totals
      end

      def to_h = { **totals, notes: notes, rows: rows }
    end
  end
end
