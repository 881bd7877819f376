# frozen_string_literal: true

require_relative "native_locations"
require_relative "page"
require_relative "site_list"

module Mwrap
  module Web
    module Pages
      # /at/LOCATION: the location's live blocks, objects and mappings. It never shows their contents.
      class Blocks < Page
        PATH = %r{\A/at/(.+)\z}m

        private

        def title = @title || names.fetch(0)

        def missing
          raise Refusal.new(404, "There is no such location: #{Terminal.utf8(names.fetch(0))}. " \
                                 "One that had only objects or mappings is forgotten once they are freed.")
        end

        def content
          own = own_location
          @survey.narrow_to_local
          found = @survey.map { |snapshot| tags(snapshot).then { [ages(snapshot, _1), classes(snapshot, _1)] } }
          @survey.require_an_answer
          missing unless @title || own
          ages, classes = found.transpose.map { |rows| rows.flatten(1) }
          [other_memory(classes.to_a), own ? own_blocks(own) : blocks_by_age(ages.to_a)]
        end

        def other_memory(rows)
          section("objects", "Objects and mappings", table(%w[Bytes Objects Class Pid], rows)) if rows.any?
        end

        # In a URL's path "+" is literal, but links from 2.x use it for a space, so both readings are tried.
        def names
          escaped = @request.path[PATH, 1].to_s
          [escaped, escaped.tr("+", " ")].map { |text| Request.unescape(text) }
        end

        # The ledger lists blocks only by line, whatever their tag. Every other row is looked up in a snapshot.
        def own_location
          names.filter_map { |name| Mwrap[name] }.first if by == :line && !@request["tag"] && @survey.local?
        end

        def own_blocks(found)
          @title = found.name
          @survey.note_own_limits
          rows, more = shortened(found.each)
          section("blocks", "Live blocks in pid #{Process.pid}: #{count(found.live_blocks)}, " \
                            "#{bytes(found.live_bytes)}",
                  remark("Current generation: #{GC.count}"), table(%w[size generation], rows), more)
        end

        def blocks_by_age(rows)
          shown, more = shortened(rows)
          heading = "Live blocks, by age: #{count(rows.sum { |row| row[1] })}, #{bytes(rows.sum { |row| row[0] })}"
          section("blocks", heading, table(["Bytes", "Blocks", "Age in GCs", "Tag", "Pid"], shown), more,
                  remark("Only a process itself can list its blocks one by one, and only those of a whole line."))
        end

        # The tag of each site at the location, by the site's number.
        def tags(snapshot)
          list = SiteList.new(snapshot, by)
          tags = sites(snapshot.contents, list).to_h { |site| [site, list.key(site).last] }
          @request["tag"]&.then { |wanted| tags.select { |_, tag| tag == wanted } } || tags
        end

        def sites(contents, list)
          all = (1..contents.site_count)
          offset = @request.number("offset")
          names.each do |name|
            text = Terminal.utf8(name)
            found = all.select do |site|
              offset ? NativeLocations.match?(name, offset, contents, site) : list.key(site).first == text
            end
            return found.tap { @title = text } if found.any?
          end
          []
        end

        def classes(snapshot, tags)
          contents = snapshot.contents
          names = Grouping.new(contents, :class, CallTree.new, SiteList::Offsets.new)
          tally = Tally.new.add(contents) { |site| names.key(site) if tags.key?(site) && site > contents.block_sites }
          tally.sums.sort_by { |_, sum| -sum.memory_bytes }.map do |name, sum|
            held = Text::Held.new(sum, estimated: snapshot.objects_sampled?)
            [held.cell(:memory_bytes), (held.objects unless sum.objects.zero?), name, snapshot.pid]
          end
        end

        def ages(snapshot, tags)
          records = snapshot.contents.ages.each_slice(4).select { |record| tags.key?(record.fetch(0)) }
          records.group_by { |record| [record.fetch(1), tags.fetch(record.fetch(0))] }.sort.map do |key, alike|
            [*alike.transpose.last(2).map(&:sum), *key, snapshot.pid]
          end
        end
      end
    end
  end
end
