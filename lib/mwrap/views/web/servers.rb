# frozen_string_literal: true

require "socket"
require_relative "../../support/failure"

module Mwrap
  module Web
    # Runs an app on a server that is installed. Each adapter loads its server when it is made,
    # and its `run` yields the port and serves until a signal ends the process.
    module Servers
      # Uses Puma::Server directly, because the Rack handler would run the current folder's config/puma.rb.
      class Puma
        def initialize
          require "puma"
          require "puma/configuration"
          require "puma/events"
          require "puma/server"
        end

        def run(app, host, port)
          events = (::Puma::Events.stdio if ::Puma::Events.respond_to?(:stdio)) # Puma 5 needs them for its log.
          server = ::Puma::Server.new(app, events, { min_threads: 0, max_threads: 4, environment: "production" })
          server.add_tcp_listener(host, port)
          yield server.connected_ports.first
          server.run.join
        end
      end

      # Uses WEBrick directly, because its Rack handler needs two more gems.
      class Webrick
        def initialize
          require "webrick"
        end

        def run(app, host, port)
          log = ::WEBrick::Log.new($stderr, ::WEBrick::Log::WARN)
          server = ::WEBrick::HTTPServer.new(BindAddress: host, Port: port, Logger: log, AccessLog: Array.new(0))
          server.mount_proc("/") { |request, response| pass(app, request, response) }
          %w[INT TERM].each { |signal| Signal.trap(signal) { exit!(0) } }
          yield server.config[:Port]
          server.start
        end

        private

        # Passes the raw path, because WEBrick's PATH_INFO is unescaped and has "." and ".." resolved.
        def pass(app, request, response)
          env = request.meta_vars.merge("SCRIPT_NAME" => "", "PATH_INFO" => request.request_uri.path)
          response.status, headers, body = app.call(env)
          headers.each { |name, value| response[name] = value }
          response.body = body.join
        end
      end

      # Any other server, through the Rack handler that it registers.
      class Handler
        def initialize(name)
          begin
            require "rackup/handler"
          rescue LoadError
            require "rack"
          end
          registry = Object.const_defined?("Rackup::Handler") ? "Rackup::Handler" : "Rack::Handler"
          @handler = Object.const_get(registry).get(name) or raise LoadError
        rescue NameError
          raise LoadError
        end

        # A handler does not report its port, so this binds the port first to learn it.
        def run(app, host, port)
          port = TCPServer.open(host, port) { |socket| socket.local_address.ip_port }
          yield port
          @handler.run(app, Host: host, Port: port)
        end
      end

      NAMES = %w[puma webrick thin].freeze

      def self.find(wanted)
        found = (wanted ? [wanted] : NAMES).lazy.filter_map { |name| adapter(name) }.first
        return found if found
        raise Failure, "the server #{wanted} cannot be loaded. Install it, or leave out --server." if wanted

        raise Failure, "serve needs a Rack server, and none is installed. Run `gem install puma` or " \
                       "`gem install webrick`; under Bundler, add one to the Gemfile."
      end

      def self.adapter(name)
        case name
        when "puma" then Puma.new
        when "webrick" then Webrick.new
        else Handler.new(name)
        end
      rescue LoadError
        nil
      end
      private_class_method :adapter
    end
  end
end
