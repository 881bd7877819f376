# frozen_string_literal: true

require "active_support/lazy_load_hooks"
require_relative "../mwrap"

module Mwrap
  # Tags each job by its class, whichever queue runs it. Inside Mwrap, this module hides ::ActiveJob.
  module ActiveJob
    # Where a queue hands a job over. This also covers Rails' callbacks around the job.
    module Execute
      def execute(job_data) = Mwrap.tag(job_data["job_class"].to_s) { super }
    end

    # For a job that is run with no queue. Inside `execute`, it goes on with the same run.
    module PerformNow
      def perform_now = Mwrap.tag(self.class.name || "(anonymous job)") { super }
    end
  end
end

# Not prepended: that would recurse for ever with a gem that wraps these methods by alias.
ActiveSupport.on_load(:active_job, yield: true) do |job|
  job.extend(Mwrap::ActiveJob::Execute)
  job.include(Mwrap::ActiveJob::PerformNow)
end
