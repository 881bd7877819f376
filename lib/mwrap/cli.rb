# frozen_string_literal: true

require_relative "../mwrap"
require_relative "failure"
require_relative "terminal"

module Mwrap
  # The mwrap command: picks a subcommand, and turns its failure into one line and a status.
  module CLI
    SUBCOMMANDS = %w[attach check detach diff doctor heap leaks memory ps replay report serve snapshot top].freeze

    def self.run(arguments)
      name = arguments.first.to_s
      SUBCOMMANDS.include?(name) ? command(name).call(arguments.drop(1)) : command("run").call(arguments)
    rescue Failure => e
      Terminal.say(e.message)
      e.status
    rescue Error => e
      Terminal.say(e.message)
      2
    end

    def self.command(name)
      require_relative "commands/#{name}"
      Commands.const_get(name.capitalize, false).new
    end
    private_class_method :command
  end
end
