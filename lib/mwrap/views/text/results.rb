# frozen_string_literal: true

require_relative "../../analysis/leaks/leaks"
require_relative "../../analysis/spikes/measurement"
require_relative "check"
require_relative "leaks"
require_relative "memory"
require_relative "report"
require_relative "spikes"

module Mwrap
  module Text
    # The view that a public result's #to_s shows.
    def self.view_of(result, **options)
      case result
      when Report then ReportView.new(result, **options)
      when Snapshot then ReportView.new(Report.of(result), **options)
      when Snapshot::Difference then ReportView.new(result.report, **options)
      when Leaks then LeaksView.new(result, **options)
      when Memory then MemoryView.new(result, **options)
      when Measurement then MeasurementView.new(result, **options)
      else CheckView.new(result, **options)
      end
    end
  end
end
