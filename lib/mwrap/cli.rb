# frozen_string_literal: true

require_relative "../mwrap"
require_relative "support/failure"
require_relative "support/terminal"

module Mwrap
  # The mwrap command. Subcommand NAME is the class NameCommand in cli/NAME.rb.
  module CLI
    SUBCOMMANDS = %w[attach check detach diagnose diff doctor heap leaks memory ps replay report serve snapshot
                     spikes top].freeze

    # Returns the exit status. Status 1 is kept for a command that found a problem, so no exception may escape but
    # a signal's: Ruby would exit with 1.
    def self.run(arguments)
      dispatch(arguments).tap { flush }
    rescue Errno::EPIPE
      raise SignalException, "PIPE"
    rescue StandardError, ScriptError, NoMemoryError, SystemStackError => e
      signal = e.cause # A clean-up failed on the way out.
      raise signal if signal.is_a?(SignalException)

      Terminal.say(explain(e))
      e.is_a?(Failure) ? e.status : 2
    end

    def self.dispatch(arguments)
      name = arguments.first.to_s
      return launch(arguments) unless SUBCOMMANDS.include?(name)
      raise NotTrackingError if Platform::PROBLEM

      command(name).call(arguments.drop(1))
    end

    # A mistyped subcommand is taken for a program.
    def self.launch(arguments)
      command("run").call(arguments)
    rescue Failure => e
      raise if e.status != Launcher::NOT_FOUND || arguments.fetch(0).b.include?("/")

      require "did_you_mean/spell_checker"
      meant = DidYouMean::SpellChecker.new(dictionary: SUBCOMMANDS).correct(Terminal.utf8(arguments.fetch(0))).first
      raise meant ? Failure.new("#{e.message}. Did you mean `mwrap #{meant}`?", status: e.status) : e
    end

    # Ruby would flush at exit, but ignores errors then.
    def self.flush
      $stdout.flush
    rescue Errno::EPIPE
      nil # The reader, such as `head`, has all it wants.
    rescue SystemCallError => e
      raise Failure, "cannot write to standard output: #{Terminal.reason(e)}."
    end

    def self.explain(error)
      case error
      when Error then error.message
      when SystemCallError then error.message.b.sub(/ @ \w+ - /, ": ")
      when NoMemoryError then "there is not enough memory for this command."
      else
        first = Terminal.utf8(error.message).lines(chomp: true).first
        "unexpected #{error.class}: #{first} (at #{Terminal.utf8(error.backtrace&.first.to_s)}). Please report it."
      end
    end

    def self.command(name)
      require_relative "cli/#{name}"
      const_get("#{name.capitalize}Command", false).new
    end
    private_class_method :dispatch, :launch, :flush, :explain, :command
  end
end
