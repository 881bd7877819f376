# frozen_string_literal: true

require_relative "../mwrap"
require_relative "support/failure"
require_relative "support/terminal"

module Mwrap
  # The mwrap command. Subcommand NAME is the class NameCommand in cli/NAME.rb.
  module CLI
    SUBCOMMANDS = %w[attach check detach diff doctor heap leaks memory ps replay report serve snapshot top].freeze

    def self.run(arguments)
      name = arguments.first.to_s
      SUBCOMMANDS.include?(name) ? command(name).call(arguments.drop(1)) : command("run").call(arguments)
    rescue Error => e
      Terminal.say(e.message)
      e.is_a?(Failure) ? e.status : 2
    end

    def self.command(name)
      require_relative "cli/#{name}"
      const_get("#{name.capitalize}Command", false).new
    end
    private_class_method :command
  end
end
