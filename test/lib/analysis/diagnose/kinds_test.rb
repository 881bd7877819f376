# frozen_string_literal: true

require "test_helper"
require "support/diagnosing"

# One real program of each kind. test/soak/diagnoses.rb repeats them, exact and sampled.
class DiagnoseKindsTest < MwrapTest
  include Diagnosing

  ANSWERS.each_key { |name| define_method("test_#{name}") { assert_diagnosed(name) } }

  def test_c_memory_has_its_holder_when_sampled = assert_diagnosed("retained_in_c", *SAMPLED)
  def test_an_evicting_cache_is_healthy_when_sampled = assert_diagnosed("healthy_cache", *SAMPLED)

  # Each leaking line ends with a word of its advice.
  def test_the_advice_fits_the_holder
    findings = diagnose_fixture("cures")["findings"]
    advice = findings.to_h { [_1["location"][/\d+\z/].to_i, _1["advice"]] }

    File.readlines("#{FOLDER}/cures.rb").each.with_index(1) do |line, number|
      next if line["NOTES"] && RUBY_VERSION < "3.3"

      line[/ # (\w+)$/, 1]&.then { |word| assert_includes advice[number].to_s, word, findings }
    end
    assert_plain_holders(findings.filter_map { _1["held_by"]&.join(" → ")&.sub(/ \(the block at .*?\)/, "") })
  end

  def test_two_collections_that_keep_procs_of_one_block_are_two_findings
    findings = diagnose_fixture("one_block")["findings"]

    assert_equal(%w[Array Hash], findings.map { _1["held_by"][1] })
  end

  # A gem's table has its caller only if that block had a stack.
  def test_the_line_that_fills_a_collection_is_named_if_it_is_another
    text = running("filled_elsewhere") { |pid| mwrap("diagnose", pid.to_s, "--watch", "2s").out }
    lines = text.split(/^\d\. /).drop(1).to_h { [_1[/\.rb:(\d+)/, 1], _1[/last enlarged at\s+\S+\.rb:(\d+)/, 1]] }

    assert_equal({ "7" => "11", "8" => "12", "9" => nil, "15" => nil }, lines.except("10"), text)
    assert_includes ["14", nil], lines.fetch("10"), text
    refute_includes text, "Several holders"
  end

  private

  def assert_plain_holders(holders)
    assert_empty ["JOBS (Thread::Queue) → String", "module Memo → String",
                  "class Post → (a class_attribute) → Array → String",
                  "$link (Link) → Link → (and so on, in a chain)",
                  "class Client → (an included module) ×2 → (and so on, in a chain)",
                  "Ruby's table of finalizers → Proc → (its variables) → String"] - holders, holders
  end
end
