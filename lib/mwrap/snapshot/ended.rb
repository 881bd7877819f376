# frozen_string_literal: true

module Mwrap
  # The processes of a folder that were gone before the last ones that were alive together.
  class Ended
    PIDS_SHOWN = 5

    # `facts` are those of each one's newest snapshot. `counted` says whether they are in the figures all the same.
    def initialize(facts = [], counted: false)
      @facts = facts.sort_by { |one| [-one.number("time"), one.number("pid")] }
      @identities = facts.to_h { |one| [one.identity, true] }
      @counted = counted
    end

    def include?(snapshot) = @identities.key?(snapshot.facts.identity)

    # Those that are in no figure, the last to be seen first.
    def left_out
      return [] if @counted

      @facts.map do |facts|
        { pid: facts.number("pid"), title: facts.text("title"), time: facts.number("time"), rss: facts.number("rss"),
          ended: true }
      end
    end

    def note
      return if @facts.empty?

      who = "#{@facts.size} #{@facts.one? ? "process" : "processes"} that had ended or been replaced (#{pids})"
      return "The sums include #{who}, so they are more than was ever in use at once." if @counted

      "Left out: #{who}. `--all` adds up every process in a folder."
    end

    private

    def pids
      shown = @facts.first(PIDS_SHOWN).map { |facts| facts.number("pid") }.join(", ")
      "#{@facts.one? ? "pid" : "pids"} #{shown}#{", ..." if @facts.size > PIDS_SHOWN}"
    end
  end
  private_constant :Ended
end
