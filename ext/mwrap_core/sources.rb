# frozen_string_literal: true

# The files of ext/mwrap that the reader of cores is built with. stand_ins/ has what they need of the rest.
BORROWED_BY_CORE_READER = {
  base: %w[address_map buffer elf_headers fork guard lock mappings text],
  ledger: %w[apply balance huge index ledger loads names objects peak pool region run_shares runs sampling shard sites
             spikes stacks tally trim walk],
  vm: %w[heap_layout],
  space: %w[breakdown glibc_mappings page_map rss_pages sharing size_classes space],
  runs: %w[run_mappings],
  snapshot: %w[ages checksum encoder facts load_section rss_sections run_sections snapshot survey],
  scan: %w[blocks findings marker roots]
}.flat_map { |folder, names| names.map { |name| "#{folder}/#{name}.c" } }.freeze
