# frozen_string_literal: true

module Mwrap
  # Divides items into groups, such that any two that belong together are in one.
  module Partition
    # The block says whether two items belong together. Groups and their items keep the given order.
    def self.of(items)
      groups = [] #: Array[Array[Integer]]
      items.each_with_index do |item, index|
        joined, groups = groups.partition { |group| group.any? { |other| yield items.fetch(other), item } }
        groups << (joined.flatten << index).sort
      end
      groups.sort.map { |group| group.map { |index| items.fetch(index) } }
    end
  end
end
