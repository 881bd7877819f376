# frozen_string_literal: true

require_relative "../../snapshot/grouping"
require_relative "../../support/failure"
require_relative "../../support/units"

module Mwrap
  # What loading each file kept, as a tree of who required whom. All figures are estimates.
  class Loads
    PATH_LINE = 0
    MOST = 1_000_000
    NO_RECORD = "the snapshot has no record of what was loaded: it is of an older mwrap or of a scan. Take a new one."
    ESTIMATES = "Figures are estimates of blocks and objects that are still live. A file counts under whoever " \
                "required it first. The code of extensions is mapped from their files, and is not counted."
    LATE = "Tracking began late, so whatever was loaded before that is missing."

    # One file. Its figures include those of the files that it loaded. `location` is the argument of `require` if
    # the path was never seen, as for an extension.
    class Load
      attr_reader :parent, :live_bytes, :object_bytes
      attr_accessor :location, :owner

      def initialize(parent, location)
        @parent = parent
        @location = location
        @children = {}
        @live_bytes = @object_bytes = 0
      end

      def memory_bytes = live_bytes + object_bytes
      def own_bytes = memory_bytes - children.sum(&:memory_bytes)
      def children = @children.values.sort_by { |child| [-child.memory_bytes, child.location] }
      def child(location) = @children[location] ||= Load.new(self, location)
      def ancestors = @parent&.then { |above| above.ancestors << above } || []
      def required_by = @parent&.then { |above| above.location if above.parent }
      def first_of_its_gem? = ancestors.none? { |above| above.owner == owner }
      def descendants = children.flat_map { |child| [child, *child.descendants] }

      def add(blocks, objects)
        @live_bytes += blocks
        @object_bytes += objects
        @parent&.add(blocks, objects)
      end

      def to_h
        { location: location, gem: owner, depth: ancestors.size - 1, required_by: required_by,
          memory_bytes: memory_bytes, own_bytes: own_bytes, live_bytes: live_bytes, object_bytes: object_bytes }
      end
    end

    # `memory_bytes` includes the other gems that it was the first to load, and `own_bytes` is of its own files.
    Gem = Struct.new(:name, :memory_bytes, :own_bytes)

    attr_reader :snapshot, :root

    # Workers inherit what their master loaded, so only the process that has loaded most is shown.
    def self.largest(snapshots) = snapshots.map { new(_1) }.max_by { _1.root.memory_bytes } || new(snapshots.fetch(0))

    def initialize(snapshot)
      raise Failure, NO_RECORD unless snapshot.sections.key?("LOAD")
      raise Failure, "loads were not followed, because #{snapshot.why_off(:frames)}." if snapshot.why_off(:frames)

      @snapshot = snapshot
      @contents = snapshot.contents
      @root = Load.new(nil, "")
      @known = [@root]
      add_all(snapshot.sections.numbers("LOAD", width: 3, limit: MOST).each_slice(3).to_a)
      name_owners
    end

    # Depth first, with the largest child first.
    def rows = @rows ||= root.descendants

    def gems
      all = rows.group_by(&:owner).map do |name, loads|
        Gem.new(name, loads.select(&:first_of_its_gem?).sum(&:memory_bytes), loads.sum(&:own_bytes))
      end
      all.sort_by { |gem| [-gem.memory_bytes, gem.name] }
    end

    def notes
      [ESTIMATES, shared_note, (LATE if snapshot.late?),
       ("Ruby's objects were not recorded, and are in no figure." if snapshot.facts.number("objects").zero?),
       ("Blocks were sampled, so anything under a few megabytes is rough." if snapshot.sampled?)].compact
    end

    def to_h
      { by: :require, pid: snapshot.pid, estimated: true, memory_bytes: root.memory_bytes, notes: notes,
        gems: gems.map(&:to_h), rows: rows.map(&:to_h) }
    end

    private

    def add_all(all)
      shared, records = all.partition { |record| record.fetch(0).zero? }
      @shared_bytes = shared.sum { |record| record.fetch(1) }
      share = @shared_bytes.fdiv([records.sum { |record| record.drop(1).sum }, 1].max)
      records.each { |record| add(record, share) }
    end

    def add(record, share)
      node = record.fetch(0)
      Snapshot::Sections.damaged("LOAD refers to something that is not there") if node > @contents.node_count
      load = @contents.fold_stack(node, @known) { |above, frame| below(above, frame) }
      load.add(record.fetch(1) + (record.drop(1).sum * share).round, record.fetch(2))
    end

    def shared_note
      return if @shared_bytes.zero?

      "Tables that many files fill, such as Ruby's table of symbols, have #{Units.bytes(@shared_bytes)}. " \
        "That is spread over all files by their size."
    end

    # A file that is running is the one that the `require` above it asked for, if it has that name.
    def below(above, frame)
      name = @contents.text(@contents.file(frame))
      is_required = @contents.line(frame) == PATH_LINE && above.parent && stem(name) == stem(above.location)
      is_required ? above.tap { above.location = name } : above.child(name)
    end

    def stem(path) = path.rpartition("/").last.delete_suffix(".rb")

    def name_owners
      paths = Paths.new(snapshot.facts.libraries)
      rows.each do |load|
        load.owner = (load.parent&.owner unless load.location.start_with?("/")) || paths.owner(load.location)
      end
    end
  end
end
