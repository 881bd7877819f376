# frozen_string_literal: true

module Mwrap
  class Top
    # What each key does. A number moves by that many rows.
    module Keys
      FAR = 1 << 30
      PATTERN = %r{\e\[[0-?]*[ -/]*[@-~]|\eO.|.}mn
      ACTIONS = {
        quit: %w[q Q], live: %w[l], growth: %w[g], change: %w[c], next_sort: %w[s], baseline: %w[b m], tags: %w[t],
        process: %W[p \t], help: %w[? h], open: ["\r", "\n", "\e[C", "\eOC"], back: ["\e", "\x7F", "\e[D", "\eOD"],
        1 => ["j", "\e[B", "\eOB"], -1 => ["k", "\e[A", "\eOA"], 10 => [" ", "\e[6~"], -10 => ["\e[5~"],
        FAR => ["\e[F", "\eOF", "\e[4~"], -FAR => ["\e[H", "\eOH", "\e[1~"]
      }.flat_map { |action, keys| keys.map { |key| [key, action] } }.to_h.freeze

      LEGEND = "q quit  ? help  l live  g growth  b baseline  Enter stack  t tags  p process"
      PAGE_LEGEND = "q quit  Esc back  Up, Down scroll"
      HELP = <<~TEXT
        l, g, c, s     Sort by live bytes, by growth, by change, or by the next of these
        g, again       Measure growth now, and not at the next paced GC
        b              Mark a baseline: change is counted from now
        Up, Down, j, k Choose a row; also PgUp, PgDn, Home and End
        Enter          Open the row: its stacks, tags and processes
        Esc            Go back
        t              Rows are tags, or lines again
        p, Tab         Show the next process alone, and after the last, all
        ?              These keys
        q              Quit
      TEXT
    end
  end
end
