# frozen_string_literal: true

require_relative "../views/web/app"
require_relative "../views/web/servers"
require_relative "asking"
require_relative "command"
require_relative "printing"

module Mwrap
  module CLI
    class ServeCommand < Command
      include Asking
      include Printing

      PORT = 6927
      USAGE = <<~TEXT
        Usage: mwrap serve [OPTIONS] [PID...]

        Serves web pages, /metrics and /debug/pprof/heap for every listening process, or for
        each PID and those below it. It has no authentication. It needs a Rack server, such
        as Puma or WEBrick.
      TEXT

      def initialize
        super
        @bind = "127.0.0.1"
        @port = PORT
        @names = []
      end

      private

      def define_flags(parser)
        number(parser, "-p", "--port N", "Listen on this port; 0 picks one (default: #{PORT})") { |port| @port = port }
        parser.on("-b", "--bind ADDRESS", "--host", "Listen on this address (default: 127.0.0.1)") do |address|
          @bind = address.delete("[]")
        end
        parser.on("--allow-host NAME", "Also answer requests for this host name") { |host| @names << host }
        parser.on("--server NAME", "Default: the first of #{Web::Servers::NAMES.join(", ")}") { |gem| @server = gem }
      end

      def run(arguments)
        raise Failure, "--port takes a number up to 65535; not #{@port}." if @port > 65_535
        raise Failure, "--bind takes an address, such as 127.0.0.1." unless @bind.match?(/\A[\w.:%-]+\z/)

        app = Web::App.new(Web::MachineScope.new(arguments.map { |word| pid(word) }))
        serve(Web::Servers.find(@server), Web::HostCheck.new(app, bind: @bind, names: @names))
        0
      end

      def pid(word)
        raise Failure, "serve takes pids, but got #{word}. See `#{name} --help`." unless word.match?(/\A[1-9]\d{0,8}\z/)

        word.to_i.tap { |pid| Cluster.new(pid).remotes }
      end

      def serve(server, app)
        server.run(app, @bind, @port) { |port| announce(port) }
      rescue SignalException
        nil
      rescue SocketError
        raise Failure, "--bind takes an address of this machine, and #{@bind} is none."
      rescue SystemCallError => e
        raise Failure, "cannot listen on #{@bind} port #{@port}: #{Terminal.reason(e)}. Choose with --bind and --port."
      end

      def announce(port)
        unless @bind.match?(/\A(?:127\.[\d.]+|::1|localhost)\z/)
          Terminal.say("there is no authentication: all who can reach #{@bind} see paths and command lines.")
        end
        host = @bind.include?(":") ? "[#{@bind}]" : @bind
        writing { |io| io.puts("Serving http://#{host}:#{port}/ until Ctrl-C.") }
      end
    end
  end
end
