# frozen_string_literal: true

require_relative "../mwrap"
require_relative "failure"
require_relative "terminal"

module Mwrap
  # The mwrap command: picks a subcommand, and turns its failure into one line and a status.
  module CLI
    SUBCOMMANDS = { "diff" => :Diff, "doctor" => :Doctor, "report" => :Report }.freeze

    def self.run(arguments)
      name = arguments.first.to_s
      return command("run", :Run).new.call(arguments) unless SUBCOMMANDS.key?(name)

      command(name, SUBCOMMANDS.fetch(name)).new.call(arguments.drop(1))
    rescue Failure => e
      Terminal.say(e.message)
      e.status
    rescue Error => e
      Terminal.say(e.message)
      2
    end

    def self.command(file, class_name)
      require_relative "commands/#{file}"
      Commands.const_get(class_name)
    end
    private_class_method :command
  end
end
