# frozen_string_literal: true

require_relative "../../snapshot/grouping"
require_relative "origins"

module Mwrap
  class Check
    # Finds the objects that keep a finding's blocks, in a copy of the process. Disable the GC while using it.
    class Owners
      MADE = /^\{"type":"MADE", "object":"0x(\h+)", "site":(\d+), "bytes":(\d+)/
      # An extension's object that reaches more memory than it reports.
      NATIVE = /^\{"type":"NATIVE", "object":"0x(\h+)"/
      MOST_TRIES = 16
      # Of each site: scan/ledger_lines.c writes a MADE line only for so many.
      UNLISTED_BYTES = 4096

      # If no copy can be made, nothing has an owner.
      def initialize(iterations)
        @iterations = iterations
        text = ledger_lines
        @made = text.scan(MADE).group_by { |line| line[1].to_i }
        @snapshot = Snapshot.take
        @extension_objects = text.scan(NATIVE).map { |line| line[0].to_s.hex }
        @apps = grouping(:app)
        @places = grouping(:line)
        @by_line_number = live_sites_by_line_number(@snapshot.contents)
        @by_ledger_number = @snapshot.ledger_numbers(1..@snapshot.contents.block_sites).each.with_index(1).to_h
      end

      # Some of the owners, if objects keep most of the blocks.
      def sample(finding)
        kept, loose = kept_and_loose(finding)
        return [] if kept.sum(&:last) <= loose.sum(&:last)

        addresses = likely_owners(kept, finding)
        addresses.each_slice(addresses.size.fdiv(ObjectOrigins::SAMPLE).ceil).filter_map { first_visible(_1) }
      end

      private

      def ledger_lines
        require "tempfile"
        Tempfile.create("mwrap") { |file| Native.dump_heap(file.fileno, false, true) || File.binread(file.path) }
      end

      def kept_and_loose(finding)
        sites, pairs = sites_and_made(finding)
        doubted = doubted_owners(finding, sites, pairs.map(&:first) & @extension_objects)
        pairs.partition { |address, _| address.positive? && !doubted.include?(address) }
      end

      # A stale pointer can lead from an extension's object to one of Ruby's tables, and on to the blocks that it lists.
      # So a few such owners are believed only for what an extension's method made. When tracking began late, only some
      # of the VM's own blocks are known, so none is believed for a table, such as that of object ids.
      def doubted_owners(finding, sites, owners)
        return owners if @snapshot.late? && finding.blocks_per_iteration.zero?
        return [] if owners.size >= ObjectOrigins::SAMPLE

        sites.any? { |site| @snapshot.contents.in_extension?(site) } ? [] : owners
      end

      # A line may have made much else. The smallest owners are left out, as long as together they would explain
      # little of the growth.
      def likely_owners(pairs, finding)
        sums = pairs.each_with_object(Hash.new(0)) { |(address, bytes), all| all[address] += bytes }
        spare = [finding.bytes_per_iteration * @iterations, sums.values.sum].min.to_f / 4
        sums.keys - sums.sort_by(&:last).take_while { |_, bytes| (spare -= bytes).positive? }.map(&:first)
      end

      # Some owners are hidden from Ruby code, as a Proc's environment is.
      def first_visible(addresses)
        addresses.sample(MOST_TRIES, random: Random.new(0)).each do |address|
          object = Heap::Live.object_at(address)
          return object if object
        end
        nil
      end

      # To name every site of an application would take longer than all the rest.
      def live_sites_by_line_number(contents)
        Tally.new.add(contents) { |site| site }.sums.keys.group_by { |site| contents.line(contents.place(site)) }
      end

      def grouping(by) = Grouping.new(@snapshot.contents, by, CallTree.new, Symbolizer.new)

      # Pairs of an owner's address and bytes.
      def made(sites)
        @snapshot.ledger_numbers(sites).flat_map { @made.fetch(_1, []) }.map { [_1[0].hex, _1[2].to_i] }
      end

      # Its own sites have little left if its buffers were reallocated under other frames of the check's own.
      def sites_and_made(finding)
        own = finding.ledger_numbers.filter_map { @by_ledger_number[_1] }
        pairs = made(own)
        return [own, pairs] if (pairs.sum(&:last) + UNLISTED_BYTES) * 4 > finding.bytes_per_iteration * @iterations

        sites_of_line(finding).then { |sites| [sites, made(sites)] }
      end

      def sites_of_line(finding)
        place = finding.stack.first.to_s
        all = @by_line_number[place.rpartition(":").last.to_i].to_a.select { |site| @places.key(site) == place }
        preferring(preferring(all) { |site| finding.stack.include?(@apps.key(site).to_s) }) { |site| in_round?(site) }
      end

      def preferring(sites, &) = sites.select(&).then { |some| some.empty? ? sites : some }

      # What the line made before the check may be far more than the leak.
      def in_round?(site)
        contents = @snapshot.contents
        contents.stack(contents.ruby(site)).any? { |frame| contents.bytes(contents.file(frame)) == Rounds::FILE.b }
      end
    end
  end
end
