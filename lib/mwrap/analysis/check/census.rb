# frozen_string_literal: true

require_relative "../../support/extension"

module Mwrap
  class Check
    # Counts Ruby's objects by class. It calls no method that a program may have redefined.
    module Census
      NAME_OF = Module.instance_method(:name)
      PARENT_OF = Class.instance_method(:superclass)

      class << self
        # A stale pointer may keep some of the last reading's curves, which get longer as a leak would.
        def counts
          all = Heap::Live.count_by_class.each_with_object(Hash.new(0)) { |(owner, count), by| by[name_of(owner)] += count }
          all.delete_if { |name, _| name.start_with?("Mwrap::Check::") }
        end

        # Once a Ractor has started, Ruby lists only shareable objects, and so not the running Check.
        def whole? = ObjectSpace.each_object(Check).any?

        def class_name(object) = name_of(Heap::Live.class_of(object))

        private

        # An anonymous class counts as its nearest named ancestor.
        def name_of(owner)
          named = NAME_OF.bind_call(owner)
          named && !named.start_with?("#") ? named : name_of(PARENT_OF.bind_call(owner) || BasicObject)
        end
      end
    end
  end
end
