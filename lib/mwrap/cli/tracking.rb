# frozen_string_literal: true

require_relative "../processes/launcher"

module Mwrap
  module CLI
    # The flags that become entries of MWRAP, for the commands that start a program.
    module Tracking
      FLAGS = {
        "stack" => ["--stack N|all", "Ruby frames kept for each block (default 1: the line)"],
        "bt" => ["--native N", "C frames kept (default 0)"],
        "sample" => ["--sample SIZE", "Record about one block in each SIZE bytes, with whole stacks"],
        "objects" => ["--objects SIZE|all|off", "Record about one Ruby object in each SIZE bytes (default 1m)"],
        "alarm" => ["--alarm SIZE|PERCENT|off", "From this RSS on, log what is running (default 80% of a container)"],
        "out" => ["--out DIR", "Each Ruby process writes snapshots there (%p is the pid)"],
        "every" => ["--every TIME", "Write one this often, and not only at start, at rises and at exit"],
        "out_limit" => ["--out-limit SIZE", "Remove old snapshots, of any process, to keep DIR this small"],
        "trace" => ["--trace DIR", "Each process records its malloc calls there, for `mwrap replay`"],
        "trace_limit" => ["--trace-limit SIZE", "End a trace at this size (default 1g)"],
        "keep" => ["--keep N", "Keep at most N for each process, spread over the run (default 24)"]
      }.freeze

      private

      def tracking_options = @tracking_options ||= {}

      def define_tracking_flags(parser, keys = FLAGS.keys)
        FLAGS.slice(*keys).each do |key, words|
          parser.on(*words) { |value| tracking_options[key] = checked(key, words.fetch(0), value) }
        end
      end

      # Validates a flag's value. A folder is made absolute, because a child may start in another one.
      def checked(key, flag, value)
        value = File.absolute_path(value.b, Dir.pwd.b.gsub("%", "%%")) if flag.end_with?("DIR") && !value.empty?
        problem = Options.problem_with(Options.entry(key, value))
        raise Failure, "#{flag.split.first} #{problem}, but got \"#{value}\"." if problem

        value
      end
    end
  end
end
