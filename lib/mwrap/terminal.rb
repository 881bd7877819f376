# frozen_string_literal: true

module Mwrap
  # Keeps users' text from acting on a terminal.
  module Terminal
    def self.escape(text)
      text.dup.force_encoding(Encoding::UTF_8).scrub { |bytes| hex(bytes) }.gsub(/\p{Cc}/) { |control| hex(control) }
    end

    def self.say(message)
      $stderr.write("mwrap: #{escape(message)}\n")
    end

    def self.hex(text)
      text.bytes.map { |byte| format("\\x%02X", byte) }.join
    end
    private_class_method :hex
  end
end
