# frozen_string_literal: true

module Mwrap
  module Heap
    module Live
      # Names one reference. The program's objects are only ever passed to Ruby's own methods.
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

          # In an Array of values that are each followed by a name.
          def name_among(named, object)
            named.each_slice(2) { |value, name| return text(name) if same?(value, object) }
            nil
          end

          # A class that was reloaded or removed keeps its name, but that is not what holds it.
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
            record = RECORDS.find { |kind| kind === holder } or return # rubocop:disable Style/CaseEquality -- not is_a?
            members = record.instance_method(:to_h).bind_call(holder)
            members.each { |name, value| return "#{class_name(holder)}##{text(name.name)}" if same?(value, held) }
            nil
          end
        end
      end
    end
  end
end
