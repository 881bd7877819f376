# frozen_string_literal: true

module Mwrap
  module Rack
    # Guesses a route from the path, because the tag is needed before any router has run.
    module Route
      METHODS = %w[GET HEAD POST PUT PATCH DELETE OPTIONS].freeze
      LONGEST = 100
      EXTENSION = /\.[a-z][a-z0-9]{0,4}\z/
      # Most segments are one of these two, which are ten times quicker to test than ID.
      WORD = /\A[a-z_]{1,15}\z/
      NUMBER = /\A\d+\z/
      ID = /
        \A\d+(?:[-_.]|\z) | \d{4}            # 42, 42-a-slug, INV-2024
        | \A(?=.*\d)\h{6,}\z | \h{16}        # hashes
        | \A\h{8}-\h{4}-                     # UUIDs
        | \A(?=.{16})(?:.*\d){2}             # tokens and fingerprinted assets
        | \A(?=.{16})(?=.*[A-Z]{2}).*[a-z]   # tokens that happen to lack digits
        | [^\w.~-]                           # addresses, escapes and stray bytes
      /x

      # The result is always printable ASCII, whatever the request holds.
      def self.of(env)
        path = env.values_at("SCRIPT_NAME", "PATH_INFO").map { |part| part.to_s.b[0, 4 * LONGEST] }.join
        segments = path.split("/").reject(&:empty?).map { |segment| generalize(segment) }
        route = "#{verb(env)} /#{segments.join("/")}".force_encoding(Encoding::UTF_8)
        route.size > LONGEST ? "#{route[0, LONGEST - 3]}..." : route
      end

      def self.verb(env) = METHODS.include?(env["REQUEST_METHOD"]) ? env["REQUEST_METHOD"] : "OTHER"

      def self.generalize(segment)
        return segment if WORD.match?(segment)
        return ":id" if NUMBER.match?(segment)

        ID.match?(segment.sub(EXTENSION, "")) ? ":id#{segment[EXTENSION]}" : segment
      end
    end

    # Limits how many routes get a tag, because tags are never freed and anyone can request any path. The first few
    # routes get one at once. Later ones get one only after a response that was not an error.
    class Budget
      ON_TRUST = 100
      PROVEN = 500
      MOST = 800
      OTHER = "(other routes)"

      def initialize
        @lock = Mutex.new
        @routes = {}
        @proven = 0
      end

      def tag_for(route, up_to: ON_TRUST)
        @lock.synchronize do
          @routes[route] = true if @routes.size < up_to
          @routes.key?(route) ? route : OTHER
        end
      end

      # For a route from the application's own table, which needs no proof.
      def tag_for_known(route) = tag_for(route, up_to: MOST)

      def answered(route, status)
        return if status >= 400

        @lock.synchronize do
          if @proven < PROVEN && @routes.size < MOST && !@routes.key?(route)
            @routes[route] = true
            @proven += 1
          end
        end
      end
    end

    # One request, which may run in several parts: the application's call, and then the sending of its body.
    class Work
      def initialize(tag, logger)
        @tag = tag
        @logger = logger
        @usage = nil
        @has_begun = false
      end

      def run(&)
        return tagged(&) unless @logger

        tagged do
          yield
        ensure
          @usage = [@usage, Mwrap.usage].compact.inject(:+)
        end
      end

      def finish
        @usage&.log(@logger, @tag)
        @usage = nil
      end

      private

      # Only the first part counts as a request.
      def tagged(&)
        return Native.resume_tag(@tag, &) if @has_begun

        @has_begun = true
        Mwrap.tag(@tag, &)
      end
    end

    # Wraps a response body, so that its methods run under the tag. Servers choose how to send a body by what it
    # responds to, so this defines no each, call, to_ary, to_path or close of its own.
    class Body
      # By Rack's rules, a body closes itself in to_ary.
      ENDINGS = %i[close to_ary].freeze

      # Arrays and files are not wrapped: they allocate nothing more, and servers recognise them by class.
      def self.lazy?(body)
        return false if body.instance_of?(Array) || body.is_a?(IO)

        body.respond_to?(:each) || body.respond_to?(:call)
      end

      def initialize(body, work)
        @body = body
        @work = work
      end

      private

      def respond_to_missing?(name, _include_private) = @body.respond_to?(name)

      def method_missing(name, *arguments, **options, &block)
        return super unless @body.respond_to?(name)
        return enum_for(:each) if name == :each && !block

        @work.run { @body.public_send(name, *arguments, **options, &block) }
      ensure
        @work.finish if ENDINGS.include?(name)
      end
    end

    private_constant :Route, :Budget, :Work, :Body
  end
end
