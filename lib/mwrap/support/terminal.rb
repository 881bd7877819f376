# frozen_string_literal: true

module Mwrap
  # Prepares text for a terminal, so that text from the profiled program cannot send it control codes.
  module Terminal
    # Returns valid UTF-8. Invalid bytes become \xNN, so that different names stay different.
    def self.utf8(bytes) = bytes.dup.force_encoding(Encoding::UTF_8).scrub! { |invalid| hex(invalid) }.freeze

    # The same, and control characters become \xNN too. The first test is ten times as fast as the search.
    def self.escape(text)
      return text.dup.force_encoding(Encoding::UTF_8) if text.ascii_only? && !text.match?(/[\x00-\x1F\x7F]/)

      utf8(text).gsub(/\p{Cc}/) { |control| hex(control) }
    end

    # `details` are further lines. A full or closed standard error must not change how the command ends.
    def self.say(message, details = [])
      $stderr.write(["mwrap: #{escape(message)}", *details.map { |line| escape(line) }, ""].join("\n"))
    rescue IOError, SystemCallError
      nil
    end

    def self.wrap(text, width) = escape(text).scan(/\S.{0,#{width - 1}}(?= |\z)|\S{1,#{width}}/).flatten

    # Joins paragraphs, each an Array of lines. Empty ones are left out.
    def self.paragraphs(paragraphs) = "#{paragraphs.reject(&:empty?).map { |lines| lines.join("\n") }.join("\n\n")}\n"

    # A system call's error, without the call and the path that Ruby adds.
    def self.reason(error) = escape(error.message.b.sub(/ [@-] .*/m, ""))

    def self.hex(text)
      text.bytes.map { |byte| format("\\x%02X", byte) }.join
    end
    private_class_method :hex
  end
end
