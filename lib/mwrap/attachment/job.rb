# frozen_string_literal: true

require_relative "../launcher"

module Mwrap
  class Attachment
    # The Ruby code that the process runs.
    module Job
      # In a thread, because a postponed job may take no Mutex, which `require` does. The gem's
      # folders are on the load path only while it loads, and a copy that is loaded already is used.
      SOURCE = <<~'RUBY'
        Thread.start(%s, %s, %s) do |mailbox, files, options|
          File.open(mailbox, File::WRONLY | File::NOFOLLOW, binmode: true) do |answer|
            answer.syswrite("\n")
            File.unlink(mailbox)
            unless defined?(Mwrap.tracking?)
              unread = files.find { |file| !File.readable?(file) }
              next answer.syswrite("may not read #{unread}. Install the gem where its user can.\0") if unread

              folders = files.map { |file| file.sub(%%r{(/mwrap)?/mwrap\.\w+\z}, "") }.uniq - $LOAD_PATH
              $LOAD_PATH.unshift(*folders)
              files.each { |file| require file }
            end
            started = Mwrap.start(listen: true, **options)
            answer.syswrite(started ? "\0" : "is tracked already, but does not listen. Restart it with `mwrap COMMAND`.\0")
          rescue Exception => e
            answer.syswrite("could not start tracking: #{e.message[0, 900]}\0")
          ensure
            folders&.each { |folder| $LOAD_PATH.delete(folder) }
          end
        rescue Exception
          nil
        end
      RUBY

      def self.files = [Launcher.library, File.expand_path("../../mwrap.rb", File.dirname(__FILE__))]

      # Compiled apart, so that it shares nothing with the frame that Ruby happened to be in.
      def self.code(mailbox, options)
        pairs = options.map { |key, value| "#{key == "bt" ? "native" : key}: #{literal(value)}" }.join(", ")
        paths = files.map { |file| literal(file) }.join(", ")
        source = format(SOURCE, literal(mailbox), "[#{paths}]", "{ #{pairs} }")
        "::RubyVM::InstructionSequence.compile(#{source.gsub(/^ +/, "").dump}, '(mwrap attach)').eval"
      end

      def self.literal(text) = text.b.dump
      private_class_method :literal
    end
  end
end
