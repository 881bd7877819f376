# frozen_string_literal: true

require "test_helper"
require "support/extension_build"

# Each folder of ext/mwrap may use only those before it. docs/architecture.md says what each is for.
class CLayersTest < MwrapTest
  include ExtensionBuild

  LAYERS = %w[base ledger vm locate trace space runs objects snapshot watch copy scan control hooks lifecycle
              binding].freeze
  FILES = Dir.glob("**/*.{c,h}", base: SOURCE).freeze

  def test_every_file_is_in_a_layer
    assert_equal LAYERS.sort, FILES.map { |file| File.dirname(file) }.uniq.sort
  end

  def test_includes_lead_one_way
    uses = FILES.flat_map { |file| [file].product(File.read("#{SOURCE}/#{file}").scan(/^#include "(.+)"/).flatten) }

    assert_one_way uses
  end

  def test_linked_symbols_lead_one_way
    sources = FILES.grep(/\.c\z/)
    definers = sources.flat_map { |file| symbols(file, "--defined-only").product([file]) }.to_h
    uses = sources.flat_map { |file| [file].product(definers.values_at(*symbols(file, "--undefined-only")).compact) }

    assert_one_way uses
  end

  private

  def symbols(source, kind)
    object = "#{analysed_build}/#{File.basename(source, ".c")}.o"
    succeed("nm", "--extern-only", "--just-symbols", kind, object).out.split
  end

  def layer(file) = LAYERS.index(File.dirname(file))

  def assert_one_way(uses)
    assert_operator uses.size, :>, FILES.size
    assert_empty(uses.uniq.select { |user, used| layer(used) > layer(user) })
  end
end
