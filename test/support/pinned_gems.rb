# frozen_string_literal: true

# Loaded into the children of with_gem. Activating its gems puts them first on the load path. Otherwise `require`
# would prefer a copy that is on the load path already, as many of Debian's ruby-* packages are.
fixtures = File.expand_path("../../tmp/fixtures", __dir__)
installed = Gem::Specification.select { |spec| spec.base_dir.start_with?(fixtures) }
installed.group_by(&:name).each_value { |specs| specs.max_by(&:version).activate }
