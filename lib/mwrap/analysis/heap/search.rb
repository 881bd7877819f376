# frozen_string_literal: true

require_relative "../../support/terminal"
require_relative "../../support/extension"
require_relative "step"

module Mwrap
  module Heap
    # The references that lead from a root to an object. It holds only text, and so keeps nothing alive.
    class Chain
      ARROW = " → "
      MOST_SHOWN = 24

      # One String for each reference, starting at the root.
      attr_reader :steps
      alias to_a steps

      # :program for a name in the program, :thread for another thread's stack, :vm, :caller if
      # only the caller's own variables hold the object, or :none for an immediate value.
      attr_reader :root

      # Internal: the objects along it, each as its address, whether it is a module, and its block's location.
      attr_accessor :objects

      def initialize(root, steps)
        @root = root
        @objects = []
        @steps = steps.freeze
      end

      def to_s = summary.join(ARROW)
      def inspect = "#<#{self.class} #{self}>"

      # The steps, with repeats counted and the middle of a very long chain left out.
      def summary
        runs = steps.chunk_while { |one, other| one == other }.flat_map do |run|
          run.size > 2 ? ["#{run.first} (#{run.size} times)"] : run
        end
        return runs if runs.size <= MOST_SHOWN

        [*runs.first(MOST_SHOWN / 2), "(#{runs.size - MOST_SHOWN} more)", *runs.last(MOST_SHOWN / 2)]
      end
    end

    module Live
      # Finds the paths to some objects in one pass. Each path starts at a name from the program, if there is one.
      class Search
        IMMEDIATE = "nothing: it is an immediate value, and takes no memory of its own"
        CALLER = "only the caller's own stack"
        VM = "the VM itself"
        SYMBOLS = "Ruby's table of symbols, which keeps the names of methods and variables for ever"
        RUNNING = "the VM itself, while the thread is alive"
        ROOTS = { "finalizers" => "a finalizer", "end_proc" => "an at_exit handler",
                  "global_tbl" => "a global variable",
                  "global_list" => "a C variable, of Ruby or an extension" }.freeze

        # `blocks` are Procs to use as roots of last resort, for objects that only their variables hold.
        def initialize(*blocks)
          @named = Live.named_roots(Thread.list) + fiber_storage
          @first_roots = @named.each_slice(2).map(&:first) << Object
          @last_roots = [*blocks, TOPLEVEL_BINDING]
        end

        # Returns a Chain for each object. The `objects` Array does not count as a holder, and is emptied.
        def chains(objects)
          return [Chain.new(:none, [IMMEDIATE])] if objects.size == 1 && Live.immediate?(objects.first)

          Live.search(objects, @first_roots, @last_roots).map do |kind, path|
            chain(kind, path).tap { |found| found.objects = path.map { Step.describe(_1) } }.tap { path.clear }
          end
        ensure
          # A stale pointer on the stack could keep one of these Arrays alive, and its contents with it.
          [objects, @named, @first_roots, @last_roots].each(&:clear)
        end

        private

        def fiber_storage
          return [] unless Fiber.method_defined?(:storage)

          Fiber.current.__send__(:storage).to_a.flat_map { |key, value| [value, "Fiber[#{key.inspect}]"] }
        end

        def chain(kind, path)
          constant = Step.constant_for(path.last)
          return Chain.new(:program, [constant]) if constant
          return Chain.new(:vm, [RUNNING]) if Thread.list.any? { |thread| Step.same?(thread, path.last) }

          (path.size - 2).downto(0) do |index|
            return Chain.new(:program, steps(path, index)) if Step.constant_for(path[index])

            root, stack = stack_of(path[index], path[index + 1])
            return Chain.new(root, [stack, *steps(path, index + 1)]) if root && stack
          end
          from_root(kind, path)
        end

        # Reuses the text of a repeated step, because a linked list may have a million that are all alike.
        def steps(path, first)
          step = ""
          (first...(path.size - 1)).map do |index|
            index > first && repeats?(path, index) ? step : step = Step.between(path[index], path[index + 1]).freeze
          end
        end

        def repeats?(path, index)
          before, holder, held = path[index - 1, 3]
          return false unless Step.same?(Live.class_of(before), Live.class_of(holder)) && !(Module === holder) # rubocop:disable Style/CaseEquality -- is_a? may be redefined

          place = Live.place_in(holder, held)
          place.is_a?(Symbol) && place == Live.place_in(before, holder)
        end

        def stack_of(holder, held)
          case holder
          when Fiber then [:caller, CALLER] if Step.same?(holder, Fiber.current)
          when Thread then thread_stack(holder) unless Live.place_in(holder, held)
          end
        end

        def thread_stack(thread)
          return [:caller, CALLER] if Step.same?(thread, Thread.current)
          return unless Thread.instance_method(:alive?).bind_call(thread)

          name = Thread.instance_method(:name).bind_call(thread)
          [:thread, "the stack of #{name ? "the thread #{Step.text(name)}" : "another thread"}"]
        end

        def from_root(kind, path)
          rest = steps(path, 0)
          case kind
          when "first" then Chain.new(:program, [Step.name_among(@named, path.first), *rest].compact)
          when "last" then from_last_root(path.first, rest)
          when "machine_context" then Chain.new(:caller, [CALLER, *rest])
          else Chain.new(:vm, [extension(path.first) || vm_root(kind, path.first), *rest])
          end
        end

        def vm_root(kind, object) = Live.lasting_symbol?(Live.as_symbol(object)) ? SYMBOLS : ROOTS.fetch(kind, VM)

        def extension(object)
          Native.registrant(object)&.then do |path|
            "the extension #{Step.text(File.basename(path))}, which registered it with the GC"
          end
        end

        def from_last_root(root, rest)
          return Chain.new(:caller, ["only #{rest.first}"]) if rest.one? && Step.same?(root, TOPLEVEL_BINDING)

          Chain.new(:program, rest.empty? ? ["TOPLEVEL_BINDING"] : rest)
        end
      end
    end
  end
end
