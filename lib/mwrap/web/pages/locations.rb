# frozen_string_literal: true

module Mwrap
  module Web
    module Pages
      # /each/MIN. The first six columns are those of 2.x, in its order and with its plain numbers.
      class Locations < Page
        PATH = %r{\A/each/(\d{1,18})\z}
        COLUMNS = %w[total allocations frees mean_life max_life location live_bytes live_blocks].freeze

        private

        def min = @request.path[PATH, 1].to_i
        def title = "Mwrap.each(#{min})"
        def sort = @sort ||= COLUMNS.index(@request["sort"].to_s) || 0

        def content
          rows, more = shortened(in_order(@survey.here? ? own_rows : other_rows))
          headings = COLUMNS.map do |name|
            [name, name == COLUMNS[sort] ? element(:b, name) : link(name, "/each/#{min}", sort: name)]
          end
          section("locations", heading, table(headings, rows.map { |row| cells(row) }), more)
        end

        def heading
          return "Pid #{Process.pid}. Current generation: #{GC.count}" if @survey.here?

          "Pid #{(@survey.processes.map(&:pid) - @survey.silent).join(", ")}"
        end

        def in_order(rows)
          column = sort
          rows.sort_by { |row| COLUMNS[column] == "location" ? row[column] : -(row[column] || 0) }
        end

        def own_rows
          @survey.note_own_limits
          Mwrap.each(min).to_a.map do |row|
            name, total, allocations, frees, age_total, max_life = row
            live = Mwrap[name]
            [total, allocations, frees, frees.zero? ? Float::INFINITY : age_total.fdiv(frees), max_life, name,
             live&.live_bytes, live&.live_blocks]
          end
        end

        def other_rows
          found = @survey.map { |snapshot| figures(snapshot) }
          @survey.demand_an_answer
          @survey.note("Lifespans are known only to a process itself, so those columns are empty.")
          found.flatten(1).group_by(&:first).filter_map do |name, pairs|
            sums = pairs.map(&:last).transpose.map(&:sum)
            [*sums.first(3), nil, nil, name, *sums.last(2)] if sums.first > min
          end
        end

        def figures(snapshot)
          sites = Sites.new(snapshot)
          sites.all.map { |site| [site.location, [*sites.totals(site), site.live_bytes, site.live_blocks]] }
        end

        # The link names this worker, since the next request may go to another.
        def cells(row)
          name = row[5]
          pid = @request.number("pid") || (Process.pid if @survey.here? && @survey.processes.size > 1)
          [*row.first(3), row[3] && format("%.3f", row[3]).sub("Inf", "Infinity"), row[4],
           link(name, "/at/#{Request.escape(name)}", pid: pid), *row.last(2)]
        end
      end
    end
  end
end
