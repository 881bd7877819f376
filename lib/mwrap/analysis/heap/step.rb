# frozen_string_literal: true

require_relative "../../support/terminal"
require_relative "../../support/extension"

module Mwrap
  module Heap
    module Live
      # Describes one reference. It calls only Ruby's own methods, never one that the program may have redefined.
      module Step
        NAME_OF = Module.instance_method(:name)
        PARENT_OF = Class.instance_method(:superclass)
        EQUAL = BasicObject.instance_method(:equal?)
        LONGEST_KEY = 40

        class << self
          def between(holder, held)
            case (place = Live.place_in(holder, held))
            when Symbol then variable(holder, text(place.name))
            when Integer then "#{class_name(holder)}[#{place}]"
            when Array then "#{class_name(holder)}[#{key(place.first)}]"
            when true then "a key of #{class_name(holder)}"
            when false then variable(holder, "@... (one of very many variables)")
            else Inside.between(holder, held)
            end
          end

          def same?(one, other) = EQUAL.bind_call(one, other)
          def text(string) = Terminal.escape(string)

          def describe(object)
            case object
            when Module then [Live.address_of(object), true, nil]
            when Proc then [Live.address_of(object), false, Inside.block_location(object)]
            else [Live.address_of(object), false, nil]
            end
          end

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

          private

          def in_its_constant?(owner)
            name = NAME_OF.bind_call(owner) or return false
            same?(name.split("::").inject(Object) { |scope, part| Live.value_in(scope, part.to_sym) }, owner)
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
        end
      end

      # The same for a reference that is in no variable and no element.
      module Inside
        RECORDS = [Struct, *(Object.const_get(:Data) if RUBY_VERSION >= "3.2")].freeze

        class << self
          def between(holder, held)
            return "the class of #{Step.class_name(holder)}" if Step.same?(Live.class_of(holder), held)

            case holder
            when Module then "a method or ancestor of #{Step.module_name(holder)}"
            when Proc then captured(holder, held)
            when Binding then local(holder, held)
            when Fiber then "a Fiber's stack or locals"
            else part(holder, held) || Step.class_name(holder)
            end
          end

          def part(holder, held)
            case holder
            when Thread then thread_value(holder, held)
            else member(holder, held)
            end
          end

          def captured(holder, held)
            name = Step.name_among(Live.captured_by(holder), held)
            return name if name

            block_location(holder)&.then { |place| "the block at #{Step.text(place)}" } || "Proc"
          end

          def block_location(block)
            Proc.instance_method(:source_location).bind_call(block)&.then { Terminal.utf8(_1.first(2).join(":")) }
          end

          # A status of false means that it ended normally, so asking for its value neither waits nor raises.
          def thread_value(thread, held)
            return unless Thread.instance_method(:status).bind_call(thread) == false
            return unless Step.same?(Thread.instance_method(:value).bind_call(thread), held)

            "#{Step.class_name(thread)}#value (of a thread that has ended)"
          end

          def local(binding, held)
            name = binding.local_variables.find { |one| Step.same?(binding.local_variable_get(one), held) }
            owner = binding.equal?(TOPLEVEL_BINDING) ? "the main script" : "a Binding"
            name ? "#{Step.text(name.name)} (a local variable of #{owner})" : owner
          end

          def member(holder, held)
            record = RECORDS.find { |kind| kind === holder } or return # rubocop:disable Style/CaseEquality -- is_a? may be redefined
            members = record.instance_method(:to_h).bind_call(holder)
            name, = members.find { |_, value| Step.same?(value, held) }
            "#{Step.class_name(holder)}##{Step.text(name.name)}" if name
          end
        end
      end
    end
  end
end
