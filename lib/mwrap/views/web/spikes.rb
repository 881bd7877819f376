# frozen_string_literal: true

require "json"
require_relative "../../analysis/spikes/spikes"
require_relative "page"

module Mwrap
  module Web
    module Pages
      # /spikes: the requests and jobs that needed most memory at once.
      class Spiking < Page
        MOST_ROWS = 50
        HEADINGS = ["Peak", "Allocated", "Took", "At (UTC)", "Location", "Tag", "Pid"].freeze

        def answer
          return super if @request.choice("format", %i[html json]) == :html

          data = spikes.to_h(MOST_ROWS)
          [200, "application/json", JSON.generate(data.merge(answered_by: Process.pid, notes: @survey.notes))]
        end

        private

        def title = "Spikes"

        def spikes
          @spikes ||= Spikes.new(@survey.map(&:itself)).tap do |spikes|
            @survey.require_an_answer
            spikes.notes.each { |note| @survey.note(note) }
          end
        end

        def content
          rows = spikes.top(MOST_ROWS)
          section("spikes", "What needed most memory at once",
                  rows.empty? ? remark("Nothing yet.") : table(HEADINGS, rows.map { |row| cells(row) }))
        end

        def cells(row)
          run = row.run
          allocated = run.allocated_bytes&.then { |amount| "~#{bytes(amount)}" }
          [meter(row.peak_bytes, spikes.rows.fetch(0).peak_bytes, peak(row)), allocated,
           took(run), Time.at(run.peak_time / 1000).utc.strftime("%b %-d %T"), stack(row), row.tag,
           link(row.pid, "/spikes", pid: row.pid)]
        end

        def peak(row)
          "~#{bytes(row.peak_bytes)}#{" (up to ~#{bytes(row.peak_bytes + row.run.unsure_bytes)})" if row.unsure?}"
        end

        def took(run) = run.seconds&.then { |seconds| "#{format("%.2f", seconds)} s#{" so far" unless run.finished}" }

        def stack(row)
          line = row.lines.first or return
          element(:details, element(:summary, PATHS.shorten(line.location)),
                  line.stack.map { |label| element(:div, Terminal.escape(label)) })
        end
      end
    end
  end
end
