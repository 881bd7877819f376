# frozen_string_literal: true

module Mwrap
  # Says what is lost with each feature that a process has turned off. ext/mwrap/vm/features.h has the checks.
  module Features
    LOSSES = {
      frames: "lines come from Ruby's public API, with shorter stacks, and may be 0 under a JIT",
      pages: "Ruby's heap pages are not recognised (they have no site, and a small block for each is charged to " \
             "whichever line made the heap grow)",
      heap: "Ruby's heap cannot be walked or dumped, so what holds memory is unknown",
      objects: "Ruby's objects are in no row",
      scan: "lost blocks cannot be looked for"
    }.freeze

    # One sentence for each reason why any of these features was off in any of the snapshots.
    def self.notes(snapshots, *names)
      off = names.flat_map { |name| snapshots.filter_map { |snapshot| snapshot.why_off(name) }.uniq.product([name]) }
      off.group_by(&:first).map do |reason, pairs|
        "Because #{reason}, #{pairs.map { |_, name| LOSSES.fetch(name) }.join("; ")}."
      end
    end
  end
end
