# frozen_string_literal: true

require_relative "../mwrap"

module Mwrap
  # Inside Mwrap, this module hides the sidekiq gem's, which must be written ::Sidekiq.
  module Sidekiq
    # Server middleware that tags each job by its class.
    class Tag
      # Active Job runs every job through one class, and names the real one in "wrapped".
      def call(_instance, job, _queue, &)
        Mwrap.tag((job["wrapped"] || job["class"]).to_s, &)
      end
    end
  end
end
