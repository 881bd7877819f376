# frozen_string_literal: true

require_relative "../../support/terminal"

module Mwrap
  class Check
    # The known leaks to ignore. A pattern is a Regexp, or a String that is matched literally.
    class AllowList
      def initialize(patterns)
        @patterns = [patterns].flatten.compact.map do |pattern|
          next pattern if pattern.is_a?(Regexp)
          next literal(pattern) if pattern.is_a?(String) && !pattern.empty?

          raise ArgumentError, "allow takes Regexps and Strings that are not empty, not #{pattern.inspect}"
        end
      end

      def empty? = @patterns.empty?
      def match?(text) = !text.empty? && @patterns.any? { |pattern| pattern.match?(text) }
      def cover?(finding) = (finding.stack + finding.frames.map(&:label) + finding.objects.keys).any? { match?(_1) }

      # How many objects of allowed classes the finding retains in an iteration.
      def objects_in(finding) = finding.objects.sum(0.0) { |name, count| match?(name) ? count.to_f : 0.0 }

      private

      # "app.rb:1" must not hide a leak at app.rb:12.
      def literal(text) = /#{Regexp.escape(Terminal.utf8(text))}#{"(?!\\d)" if text.b.match?(/:\d+\z/)}/
    end
  end
end
