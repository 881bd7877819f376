# frozen_string_literal: true

module Mwrap
  class Report
    # Tells whose code a path is: a gem's, Ruby's or the application's.
    class Paths
      # The folder of an installed gem, of its built extension, or of Bundler's checkout of one.
      GEM = %r{\A.*/(?:gems|extensions/[^/]+/[^/]+)/(?<folder>(?<name>[^/]+?)-(?:\d+\.[^/]*|\d+|\h{12}))/}m
      # RubyGems' wrappers start the program, and so would be blamed for all that no other line is.
      WRAPPER = %r{(?:\A/usr(?:/local)?|/(?:ruby|gems|versions|rubies)/[^/]*\d\.\d[^/]*|/bundle)/bin/[^/]+\z}
      RUBYS_OWN_COMMAND = %r{/(?:ruby-?\d[^/]*/bin/[^/]+|bin/bundler?)\z}
      NO_FILE = /\A(?:<internal:|\((?:eval|erb)\b|\z)/
      RUBY_FILE = /\.(?:rb|ru|rake|thor|gemspec)\z/

      def initialize(libraries)
        @libraries = libraries.map { |folder| "#{folder.chomp("/")}/" }.sort_by { |folder| -folder.size }
      end

      def gem_name(path) = path[GEM, "name"]
      def ruby?(path) = path.start_with?("<internal:", *@libraries)
      def app?(path) = !ruby?(path) && [NO_FILE, GEM, WRAPPER, RUBYS_OWN_COMMAND].none? { |kind| kind.match?(path) }

      # A name that code was compiled under, such as "show.html.erb" or "inline template".
      def template?(path) = !RUBY_FILE.match?(path) && path.rpartition("/").last.match?(/[. ]/)

      def owner(path)
        gem_name(path) || (ruby?(path) ? "(Ruby's library)" : "(application)")
      end

      def shorten(path)
        gem = GEM.match(path)
        return "#{gem[:folder]}/#{gem.post_match}" if gem

        library = @libraries.find { |folder| path.start_with?(folder) }
        library ? "ruby/#{path.delete_prefix(library)}" : path
      end
    end
  end
end
