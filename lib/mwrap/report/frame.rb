# frozen_string_literal: true

module Mwrap
  class Report
    # One step of a stack, named. All its text is valid UTF-8.
    class Frame
      attr_reader :name, :file, :line, :object, :label

      # `object` is the file name of the library that a named C function is in.
      def initialize(name, file: nil, line: nil, object: nil)
        @name = name
        @file = file
        @line = line
        @object = object
        where = object ? [object, *("#{File.basename(file)}:#{line}" if file)].join(" ") : source
        @label = (name && where ? "#{name} (#{where})" : name || where.to_s).freeze
      end

      def source = ("#{file}:#{line}" if file)
      def function = object ? "#{name} (#{object})" : name || label
    end
  end
end
