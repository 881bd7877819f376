# frozen_string_literal: true

require "test_helper"
require "ripper"
require "tsort"

# The folders of lib/mwrap depend on each other in one direction, by requires and by constants.
class RubyLayersTest < MwrapTest
  LIB = File.join(Children::ROOT, "lib")
  LAYERS = %w[support snapshot processes analysis views cli].freeze
  ENTRY_FILES = %w[mwrap.rb mwrap/active_job.rb mwrap/auto.rb mwrap/cli.rb mwrap/minitest.rb mwrap/rack.rb
                   mwrap/railtie.rb mwrap/rspec.rb mwrap/sidekiq.rb mwrap/version.rb mwrap_rack.rb].freeze
  # Like the extension's methods, these are there before any layer is loaded.
  ALWAYS_LOADED = %w[Mwrap Mwrap::VERSION Mwrap::Error Mwrap::NotTrackingError Mwrap::ScanError
                     Mwrap::Loading].freeze
  REQUIRE = /^[^#\n]*?\b(require_relative|require|autoload)[ (](?::\w+, )?"([^"]+)"/

  # The constants that one file defines, and those that it names, each with the modules around it.
  class Constants
    attr_reader :defined, :used

    def initialize(source)
      @defined = []
      @used = []
      visit(Ripper.sexp(source), [])
    end

    private

    def visit(node, scope)
      case node
      in [:module | :class, [:const_ref, [:@const, name, _]], *body]
        @defined << [*scope, name].join("::")
        visit(body, [*scope, name])
      in [:var_field, [:@const, name, _]] then @defined << [*scope, name].join("::")
      in [:var_ref | :const_path_ref, *] if path(node) then @used << [scope, path(node)]
      in Array then node.each { |child| visit(child, scope) }
      else nil
      end
    end

    def path(node)
      case node
      in [:var_ref, [:@const, name, _]] then [name]
      in [:const_path_ref, outer, [:@const, name, _]] then path(outer)&.push(name)
      else nil
      end
    end
  end

  def test_every_file_is_in_a_layer_or_is_a_public_entry_file
    assert_equal(ENTRY_FILES.sort, sources.keys.reject { |file| LAYERS.include?(layer(file)) }.sort)
  end

  def test_each_layer_uses_only_those_before_it
    assert_empty upward(sources)
  end

  def test_no_folders_form_a_cycle
    assert_empty cycles(sources)
  end

  def test_a_wrong_require_or_constant_is_noticed
    file = "mwrap/snapshot/tally.rb"
    ['require_relative "../views/text/text"', 'def lazy = require("mwrap/views/text/text")',
     "module Mwrap; def self.width = Text::WIDTH; end"].each do |line|
      assert_equal [[file, "mwrap/views/text/text.rb"]], upward(with(file, line)), line
    end
    assert_equal [%w[mwrap/analysis/growth mwrap/analysis/report]],
                 cycles(with("mwrap/analysis/growth/trend.rb", 'require_relative "../report/report"'))
  end

  private

  def sources = @sources ||= Dir.glob("**/*.rb", base: LIB).to_h { |file| [file, File.read("#{LIB}/#{file}")] }
  def with(file, line) = sources.merge(file => "#{sources.fetch(file)}#{line}\n")
  def layer(file) = file[%r{\Amwrap/(\w+)/}, 1]
  def rank(file) = LAYERS.index(layer(file)) || LAYERS.size
  def upward(files) = dependencies(files).select { |from, to| rank(to) > rank(from) }

  def cycles(files)
    folders = dependencies(files).select { |from, _| layer(from) }.map { |pair| pair.map { File.dirname(_1) } }
    children = ->(folder, &block) { folders.each { |from, to| block.call(to) if from == folder } }
    TSort.strongly_connected_components(folders.flatten.uniq.method(:each), children).reject(&:one?).map(&:sort)
  end

  # Pairs of a file and a file that it needs.
  def dependencies(files)
    constants = files.transform_values { |source| Constants.new(source) }
    homes = homes(constants)
    files.flat_map do |file, source|
      named = constants[file].used.filter_map { |scope, path| home_of(scope, path, homes) }
      [file].product((required(file, source) & files.keys) | named)
    end
  end

  # A path that is interpolated stands for every file that it could name.
  def required(file, source)
    source.scan(REQUIRE).flat_map do |how, name|
      path = how == "require_relative" ? File.expand_path(name, "/#{File.dirname(file)}").delete_prefix("/") : name
      Dir.glob("#{path.gsub(/#\{.*?\}/, "*").delete_suffix(".rb")}.rb", base: LIB)
    end
  end

  # A module that several files open belongs to the one in the lowest layer.
  def homes(constants)
    files = constants.keys.sort_by { |file| [-rank(file), file] }
    files.flat_map { |file| constants[file].defined.product([file]) }.to_h.merge(ALWAYS_LOADED.to_h { [_1, nil] })
  end

  # Looks the first name up from the innermost module outwards, as Ruby does.
  def home_of(scope, path, homes)
    outer = scope.size.downto(0).map { scope.first(_1) }.find { homes.key?([*_1, path.first].join("::")) } or return
    names = path.size.downto(1).map { |count| [*outer, *path.first(count)].join("::") }
    homes[names.find { |name| homes.key?(name) }]
  end
end
