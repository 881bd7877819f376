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
    definers = symbols("--defined-only").to_h(&:reverse)
    uses = symbols("--undefined-only").filter_map { |file, name| [file, definers[name]] if definers.key?(name) }

    assert_one_way uses
  end

  private

  # Pairs of a source and the name of a symbol in its object.
  def symbols(kind)
    sources = FILES.grep(/\.c\z/).to_h { |source| ["#{File.basename(source, ".c")}.o", source] }
    listing = succeed("nm", "--extern-only", "--portability", "--print-file-name", kind, *sources.keys,
                      chdir: analysed_build).out
    listing.scan(/^(\S+): (\S+)/).map { |object, name| [sources.fetch(object), name] }
  end

  def layer(file) = LAYERS.index(File.dirname(file))

  def assert_one_way(uses)
    assert_operator uses.size, :>, FILES.size
    assert_empty(uses.uniq.select { |user, used| layer(used) > layer(user) })
  end
end
