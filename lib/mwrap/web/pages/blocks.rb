# frozen_string_literal: true

module Mwrap
  module Web
    module Pages
      # /at/LOCATION: its live blocks. Never what is in them.
      class Blocks < Page
        PATH = %r{\A/at/(.+)\z}m

        private

        def title = @title || names.fetch(0)
        def content = @survey.here? ? own_blocks : other_blocks
        def missing = raise(Refusal.new(404, "Not found"))

        # In a path a "+" is itself, but links from 2.x have it for a space.
        def names
          escaped = @request.path[PATH, 1].to_s
          [escaped, escaped.tr("+", " ")].map { |text| Request.unescape(text) }
        end

        def own_blocks
          found = names.filter_map { |name| Mwrap[name] }.first || missing
          @title = found.name
          @survey.note_own_limits
          rows, more = shortened(found.each)
          section("blocks", "Live blocks in pid #{Process.pid}: #{count(found.live_blocks)}, " \
                            "#{bytes(found.live_bytes)}",
                  remark("Current generation: #{GC.count}"), table(%w[size generation], rows), more)
        end

        def other_blocks
          rows = @survey.map { |snapshot| ages(snapshot) }.flatten(1)
          @survey.demand_an_answer
          missing unless @title
          rows, more = shortened(rows)
          section("blocks", "Live blocks, by age", table(["Bytes", "Blocks", "Age in GCs", "Tag", "Pid"], rows), more,
                  remark("Only a process itself can list its blocks one by one."))
        end

        # Of the location's sites, by their numbers.
        def tags(snapshot)
          wanted = names.map { |name| Snapshot::Facts.text(name) }
          sites = Sites.new(snapshot).all.select { |site| wanted.include?(site.location) }
          @title ||= sites.first&.location
          sites.flat_map { |site| site.numbers.product([site.tag]) }.to_h
        end

        def ages(snapshot)
          tags = tags(snapshot)
          records = snapshot.contents.ages.each_slice(4).select { |record| tags.key?(record.fetch(0)) }
          records.group_by { |record| [record.fetch(1), tags.fetch(record.fetch(0))] }.sort.map do |key, alike|
            [*alike.transpose.last(2).map(&:sum), *key, snapshot.pid]
          end
        end
      end
    end
  end
end
