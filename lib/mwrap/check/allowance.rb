# frozen_string_literal: true

module Mwrap
  class Check
    # The leaks that are known. A pattern is a Regexp, or a String to find as it is.
    class Allowance
      def initialize(patterns)
        @patterns = [patterns].flatten.compact.map do |pattern|
          next pattern if pattern.is_a?(Regexp)
          next literal(pattern) if pattern.is_a?(String) && !pattern.empty?

          raise ArgumentError, "allow takes Regexps and Strings that are not empty, not #{pattern.inspect}"
        end
      end

      def cover?(finding)
        texts = finding.stack + finding.frames.map(&:label) + finding.objects.keys
        @patterns.any? { |pattern| texts.any? { |text| pattern.match?(text) } }
      end

      private

      # "app.rb:1" must not hide a leak at app.rb:12.
      def literal(text) = /#{Regexp.escape(Snapshot::Facts.text(text))}#{"(?!\\d)" if text.b.match?(/:\d+\z/)}/
    end
  end
end
