# frozen_string_literal: true

require "support/listening"

# Runs the programs of test/fixtures/diagnose, and knows the right answer for each.
module Diagnosing
  include Listening

  FOLDER = File.join(Children::ROOT, "test/fixtures/diagnose")
  # The kind and the start of the holder. A sampled process cannot be scanned, so what is lost is native there.
  ANSWERS = {
    "lost" => ["lost"], "native" => ["native"], "retained" => ["retained", "Audit::EVENTS (Array)"],
    "retained_in_c" => ["retained", "CONTEXTS (Hash)"], "retained_by_blocks" => ["retained", "Bus@listeners (Array)"],
    "retained_by_methods" => ["retained", "class Shop"], "retained_in_buffer" => ["retained", "LOG (String)"],
    "retained_by_reloading" => ["retained", "Bus@listeners (Array)"],
    "retained_names" => ["retained", "Ruby's table of symbols"], "retained_symbols" => ["retained", "HITS (Hash)"],
    "retained_by_recursion" => ["retained", :any], "uncollected_by_choice" => ["uncollected"],
    "retained_threads" => ["retained", "DONE (Array)"], "native_in_threads" => ["native"],
    "retained_in_one_object" => ["retained", "STORE (OpenSSL::X509::Store)"],
    "compiled" => ["compiled", "module Views"], "mapped" => ["mapped"], "threads" => ["threads"],
    "uncollected" => ["uncollected"], "uncollected_old" => ["uncollected"], "spike" => ["spike"],
    "uncollected_in_a_gem" => ["uncollected"], "spike_not_yet_collected" => ["spike"],
    "fragmentation" => ["fragmentation"], "unshared" => ["unshared"], "healthy_cache" => [], "healthy_churn" => []
  }.freeze
  ADVICE = { "retained_names" => /fixed set of names/, "retained_by_methods" => /register it once/,
             "retained_by_reloading" => /reloaded/, "uncollected_by_choice" => /Find the `GC.disable`/,
             "retained_by_recursion" => /still running/, "retained_threads" => /Drop the Thread/,
             "retained_in_one_object" => /This one object/, "retained_in_c" => /bound the collection/,
             "retained_in_buffer" => /bound the collection/ }.freeze
  TAGS = { "retained_by_blocks" => "GET /" }.freeze
  SUPPORT = "require #{"#{FOLDER}/support".dump}\n".freeze
  SAMPLED = %w[--sample 512k].freeze

  private

  def running(name, *flags, &)
    listening("$LOAD_PATH << #{"#{Children::ROOT}/lib".dump}; load #{"#{FOLDER}/#{name}.rb".dump}", *flags, &)
  end

  def diagnose(*arguments)
    result = mwrap("diagnose", *arguments.map(&:to_s), "--format=json")
    JSON.parse(result.out).tap do |answer|
      assert_equal [answer["findings"].empty? ? 0 : 1, ""], [result.status.exitstatus, result.err]
    end
  end

  def diagnose_fixture(name, *flags) = running(name, *flags) { |pid| diagnose(pid, "--watch", "4s") }
  def diagnose_source(source) = listening(SUPPORT + source) { |pid| diagnose(pid, "--watch", "4s") }
  def findings_of(source) = diagnose_source(source)["findings"]
  def guilty_line(name) = "#{FOLDER}/#{name}.rb:#{File.readlines("#{FOLDER}/#{name}.rb").index { _1["# HERE"] } + 1}"

  def assert_diagnosed(name, *flags)
    kind, holder = ANSWERS.fetch(name)
    answer = diagnose_fixture(name, *flags)
    return assert_empty(answer["findings"]) unless kind

    assert_equal [[kind == "lost" && flags.any? ? "native" : kind, guilty_line(name)]],
                 answer["findings"].map { _1.values_at("kind", "location") }, answer
    assert_details(name, answer["findings"].first, flags)
    assert_equal [holder], [answer.dig("findings", 0, "held_by", 0)], answer unless holder == :any
  end

  def assert_details(name, finding, flags)
    assert_equal TAGS[name], finding["tag"], finding if TAGS.key?(name) && flags.empty?
    assert_match ADVICE[name], finding["advice"] if ADVICE.key?(name)
    assert_match(/of room left\.\z/, finding["summary"]) if name == "retained_in_buffer" && flags.empty?
    return unless finding["kind"] == "retained"

    assert_operator finding["lines"].sum { _1["bytes"] }, :<=, finding["bytes"], finding
  end
end
