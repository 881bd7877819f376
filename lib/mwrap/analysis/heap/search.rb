# frozen_string_literal: true

require_relative "../../support/terminal"
require_relative "extension"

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

      def initialize(root, steps)
        @root = root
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

          Live.search(objects, @first_roots, @last_roots).map { |kind, path| chain(kind, path).tap { path.clear } }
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
          else Chain.new(:vm, [ROOTS.fetch(kind, "the VM itself"), *rest])
          end
        end

        def from_last_root(root, rest)
          return Chain.new(:caller, ["only #{rest.first}"]) if rest.one? && Step.same?(root, TOPLEVEL_BINDING)

          Chain.new(:program, rest.empty? ? ["TOPLEVEL_BINDING"] : rest)
        end
      end

      # Describes one reference. It calls only Ruby's own methods, never one that the program may have redefined.
      module Step
        NAME_OF = Module.instance_method(:name)
        PARENT_OF = Class.instance_method(:superclass)
        EQUAL = BasicObject.instance_method(:equal?)
        LONGEST_KEY = 40
        RECORDS = [Struct, *(Object.const_get(:Data) if RUBY_VERSION >= "3.2")].freeze

        class << self
          def between(holder, held)
            case (place = Live.place_in(holder, held))
            when Symbol then variable(holder, text(place.name))
            when Integer then "#{class_name(holder)}[#{place}]"
            when Array then "#{class_name(holder)}[#{key(place.first)}]"
            when true then "a key of #{class_name(holder)}"
            else inside(holder, held)
            end
          end

          def same?(one, other) = EQUAL.bind_call(one, other)
          def text(string) = Terminal.escape(string)

          # `named` is a flat Array of value, name, value, name and so on.
          def name_among(named, object)
            named.each_slice(2) { |value, name| return text(name) if same?(value, object) }
            nil
          end

          # The constant that holds a module, or nil. A reloaded or removed class keeps its name but not its constant.
          def constant_for(object)
            case object
            when Module then module_name(object) if in_its_constant?(Live.attached_module(object) || object)
            end
          end

          private

          def in_its_constant?(owner)
            name = NAME_OF.bind_call(owner) or return false
            same?(name.split("::").inject(Object) { |scope, part| Live.value_in(scope, part.to_sym) }, owner)
          end

          def class_name(object) = module_name(Live.class_of(object))

          def module_name(owner)
            attached = Live.attached_module(owner)
            return "#{module_name(attached)}.singleton_class" if attached

            name = NAME_OF.bind_call(owner)
            return text(name) if name && !name.start_with?("#")

            case owner
            when Class then "(a subclass of #{module_name(PARENT_OF.bind_call(owner) || BasicObject)})"
            else "(a module)"
            end
          end

          def variable(holder, name)
            case holder
            when Module
              return "#{module_name(holder)}#{name}" if name.start_with?("@")

              same?(holder, Object) ? name : "#{module_name(holder)}::#{name}"
            else "#{class_name(holder)}#{name}"
            end
          end

          def key(object)
            case object
            when String
              start = String.new(object)
              "#{start[0, LONGEST_KEY].inspect}#{"..." if start.size > LONGEST_KEY}"
            when Symbol, Integer, Float, nil, true, false then object.inspect
            when Module then module_name(object)
            else "#<#{class_name(object)}>"
            end
          end

          def inside(holder, held)
            return "the class of #{class_name(holder)}" if same?(Live.class_of(holder), held)

            case holder
            when Module then "a method or ancestor of #{module_name(holder)}"
            when Proc then captured(holder, held)
            when Binding then local(holder, held)
            when Fiber then "a Fiber's stack or locals"
            else member(holder, held) || class_name(holder)
            end
          end

          def captured(holder, held)
            name = name_among(Live.captured_by(holder), held)
            return name if name

            place = Proc.instance_method(:source_location).bind_call(holder)
            place ? "the block at #{text(place.first(2).join(":"))}" : "Proc"
          end

          def local(binding, held)
            name = binding.local_variables.find { |one| same?(binding.local_variable_get(one), held) }
            owner = binding.equal?(TOPLEVEL_BINDING) ? "the main script" : "a Binding"
            name ? "#{text(name.name)} (a local variable of #{owner})" : owner
          end

          def member(holder, held)
            record = RECORDS.find { |kind| kind === holder } or return # rubocop:disable Style/CaseEquality -- is_a? may be redefined
            members = record.instance_method(:to_h).bind_call(holder)
            members.each { |name, value| return "#{class_name(holder)}##{text(name.name)}" if same?(value, held) }
            nil
          end
        end
      end
    end
  end
end
