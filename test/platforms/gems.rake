# frozen_string_literal: true

# The tests are not named *_test.rb, because they need what `rake gems` builds.
{ prebuilt: "the prebuilt gem on each Ruby", bare_root: "the prebuilt gem in a Debian that has Ruby alone (needs root)",
  jruby: "the gems on JRuby", new_rails: "the prebuilt gem in a new Rails application" }.each do |name, what|
  desc "Test #{what}"
  task("test:#{name}" => :gems) { ruby "-Itest", "test/platforms/gems/#{name}.rb" }
end

task "test:jruby" => :compile
