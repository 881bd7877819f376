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
  end
end
