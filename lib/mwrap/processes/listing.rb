# frozen_string_literal: true

require_relative "../support/clock"
require_relative "remote"

module Mwrap
  # The totals of some running processes, for `mwrap ps`.
  class Listing
    # All processes are asked at once, so stopped ones delay the listing by at most this many seconds.
    TIMEOUT = 5
    SILENT = "gives no answer. It may be stopped."
    FIGURES = %w[rss live_bytes live_blocks bytes_allocated bytes_freed started].freeze

    attr_reader :processes, :gc_stat

    # The block gets a warning when a process's GC statistics are stale.
    def initialize(remotes, gc_stat: false, &on_warning)
      @gc_stat = gc_stat
      deadline = Clock.now + (gc_stat ? Remote::Connection::TIMEOUT : TIMEOUT)
      asking = remotes.to_h { |remote| [remote, Thread.new { answer(remote, &on_warning) }] }
      @processes = asking.filter_map do |remote, thread|
        answer = thread.join([deadline - Clock.now, 0].max) ? thread.value : { error: SILENT }
        parent = remote.parent
        { pid: remote.pid, parent: parent, **answer } if parent
      end
    end

    def to_h = { processes: @processes }

    private

    def answer(remote, &)
      facts = remote.status
      { title: facts.text("title"), ruby: facts.text("ruby"),
        **FIGURES.to_h { |key| [key.to_sym, facts.number(key)] },
        estimated: facts.number("sample").positive?, late: facts.number("late").positive?,
        gc: @gc_stat ? remote.gc_stat(&) : facts.gc }
    rescue Error => e
      { error: e.message.delete_prefix("process #{remote.pid} ") }
    end
  end
end
