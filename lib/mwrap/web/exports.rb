# frozen_string_literal: true

module Mwrap
  module Web
    # What `mwrap report` would write, for the processes as they are now.
    class Exports
      SORTS = (Report::SORTS.keys - [:growth]).freeze

      def initialize(request, survey)
        @request = request
        @survey = survey
      end

      def report
        report = gather(@request.choice("by", Report::GROUPINGS))
        page = Formats::Html.new(report, notes: ["Answered by pid #{Process.pid}.", *@survey.notes])
        [200, "text/html; charset=utf-8", Html.render(page.to_h)]
      end

      def pprof
        raise Refusal.new(400, "seconds is not supported: fetch two profiles, and compare them.") if @request["seconds"]

        profile = "".b
        Formats::Pprof.new(gather(:stack), notes: @survey.notes).write(profile)
        [200, "application/octet-stream", profile]
      end

      private

      def gather(by)
        sort = @request.choice("sort", SORTS)
        min_age = @request.number("min_age") || 0
        histories = @survey.map(gc: @request.gc?) { |snapshot| Report::History.new(snapshot) }
        @survey.demand_an_answer
        Report.new(histories, by: by, sort: sort, min_age: min_age)
      end
    end
  end
end
