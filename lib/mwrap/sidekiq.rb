# frozen_string_literal: true

require_relative "../mwrap"

module Mwrap
  # Inside Mwrap, this module hides the sidekiq gem's, which must be written ::Sidekiq.
  module Sidekiq
    # Server middleware that tags each job by its class.
    class Tag
      # With a `:logger`, it logs each job's Usage. Sidekiq passes options as a Hash.
      def initialize(options = {})
        @logger = options[:logger]
      end

      # Active Job runs every job through one class, and names the real one in "wrapped".
      def call(_instance, job, _queue)
        tag = (job["wrapped"] || job["class"]).to_s
        Mwrap.tag(tag) do
          yield
        ensure
          @logger&.then { |logger| Mwrap.usage&.log(logger, tag) }
        end
      end
    end

    # A class of its own, so that it replaces no Tag that the application adds. That one goes on with the same run.
    class FirstTag < Tag; end

    # Puts the middleware first: now, for the capsules that will copy the chain, and again once all others are added.
    def self.install
      return unless defined?(::Sidekiq.configure_server)

      ::Sidekiq.configure_server do |config|
        config.server_middleware { |chain| chain.prepend(FirstTag) }
        config.on(:startup) { config.server_middleware { |chain| chain.prepend(FirstTag) } }
      end
    end
  end
end
