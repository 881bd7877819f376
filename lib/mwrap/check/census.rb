# frozen_string_literal: true

module Mwrap
  class Check
    # Counts Ruby's objects by class. It calls no method that a program may have redefined.
    module Census
      CLASS_OF = Kernel.instance_method(:class)
      NAME_OF = Module.instance_method(:name)
      PARENT_OF = Class.instance_method(:superclass)

      class << self
        def counts
          # @type var classes: Hash[Class, Integer]
          classes = Hash.new(0).compare_by_identity
          ObjectSpace.each_object { |object| classes[CLASS_OF.bind_call(object)] += 1 }
          classes.each_with_object(Hash.new(0)) { |(owner, count), names| names[name_of(owner)] += count }
        end

        def class_name(object) = name_of(CLASS_OF.bind_call(object))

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
