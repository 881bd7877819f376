# frozen_string_literal: true

module Mwrap
  # Text for a terminal, on which users' own text must not act.
  module Terminal
    def self.escape(text)
      text.dup.force_encoding(Encoding::UTF_8).scrub { |bytes| hex(bytes) }.gsub(/\p{Cc}/) { |control| hex(control) }
    end

    def self.say(message)
      $stderr.write("mwrap: #{escape(message)}\n")
    end

    def self.wrap(text, width) = escape(text).scan(/\S.{0,#{width - 1}}(?= |\z)|\S{1,#{width}}/).flatten

    # Each is an Array of lines. Empty ones are left out.
    def self.paragraphs(paragraphs) = "#{paragraphs.reject(&:empty?).map { |lines| lines.join("\n") }.join("\n\n")}\n"

    # A system call's error, without the call and the path that Ruby adds.
    def self.reason(error) = escape(error.message.b.sub(/ [@-] .*/m, ""))

    def self.hex(text)
      text.bytes.map { |byte| format("\\x%02X", byte) }.join
    end
    private_class_method :hex
  end
end
