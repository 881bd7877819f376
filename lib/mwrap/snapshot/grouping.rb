# frozen_string_literal: true

require_relative "frames"
require_relative "stacks"

module Mwrap
  # Maps each site of one snapshot to the key of its row.
  class Grouping
    # What `--by` takes. A new grouping is a name here and a branch in #key.
    NAMES = %i[line app gem file stack native tag process class].freeze
    NO_TAG = "(no tag)"
    NO_NATIVE_STACK = "(no native stack)"
    NO_CLASS = { malloc: "(blocks from malloc)", mapped: "(mappings)", object: "(unknown class)" }.freeze

    def self.named(by)
      NAMES.find { |name| name.to_s == by.to_s } or
        raise ArgumentError, "by must be one of #{NAMES.join(", ")}, not #{by.inspect}"
    end

    # The key of a process. It leaves out the title, which servers keep changing.
    def self.process(facts) = "#{facts.number("pid")}@#{facts.text("host")}"

    def initialize(contents, by, tree, symbolizer)
      @contents = contents
      @by = by
      @frames = Frames.new(contents, symbolizer)
      @paths = Paths.new(contents.facts.libraries)
      @app_lines = AppLines.new(contents, @frames, @paths)
      @native = NativeStack.new(contents, @frames)
      @stacks = Stacks.new(contents, @frames, @native, tree)
      @keys = []
    end

    def ruby_itself?(site) = @frames.ruby_itself?(site)

    def tag(site) = (@frames.text(@contents.tag(site)) unless @contents.tag(site).zero?)

    def class_name(site)
      kind = @contents.kind_of(site)
      name = kind == :object ? @frames.text(@contents.class_name(site)) : ""
      name.empty? ? NO_CLASS.fetch(kind) : name
    end

    def key(site)
      case @by
      when :stack then @stacks.node(site)
      when :tag then tag(site) || NO_TAG
      when :process then process
      when :class then class_name(site)
      when :native then function(site)
      else place(site)
      end
    end

    private

    def place(site) = @frames.ruby_itself?(site) ? Frames::RUBY_ITSELF : frame_key(blamed(site))
    def process = @process ||= Grouping.process(@contents.facts).freeze

    def function(site)
      return Frames::RUBY_ITSELF if @frames.ruby_itself?(site)

      frame = @native.culprit(site)
      frame ? (@keys[frame] ||= @frames[frame].function.freeze) : NO_NATIVE_STACK
    end

    # The frame to charge. For `--by app` with no application line in the stack, it is the site's own place.
    def blamed(site)
      frame = @by == :app ? @app_lines[@contents.ruby(site)] : 0
      frame.zero? ? @contents.place(site) : frame
    end

    def frame_key(frame)
      @keys[frame] ||= (@frames.ruby?(frame) ? ruby_key(frame) : other_key(frame)).freeze
    end

    def ruby_key(frame)
      path = @frames.path(frame)
      case @by
      when :gem then @paths.owner(path)
      when :file then path
      else "#{path}:#{@contents.line(frame)}"
      end
    end

    def other_key(frame)
      path = @frames.path(frame)
      return @frames[frame].label if path.empty? || @by == :line || @by == :app

      @by == :file ? path : @paths.gem_name(path) || @frames.object(frame)
    end
  end

  # Finds the innermost frame of the application's own code in each Ruby stack.
  class AppLines
    def initialize(contents, frames, paths)
      @contents = contents
      @frames = frames
      @paths = paths
      @file_roles = []
    end

    # The frame for a stack's node, or 0 if the stack has no line of the application.
    def [](node) = (@answers ||= answers)[node]

    private

    # Callers come first, so one pass lets each node inherit its caller's answer.
    def answers
      roles = Array.new(@contents.frame_count + 1) { |frame| role(frame) }
      nodes = @contents.nodes
      answers = [0]
      1.upto(@contents.node_count) do |node|
        outer = answers[nodes[node * 2]]
        frame = nodes[(node * 2) + 1]
        role = roles[frame]
        answers << (role == :app || (role == :template && unopposed?(frame, outer)) ? frame : outer)
      end
      answers
    end

    # A template's memory is its compiled code, so it is charged only if no other application line called it.
    def unopposed?(template, outer) = outer.zero? || @contents.file(outer) == @contents.file(template)

    def role(frame)
      return :other unless @frames.ruby?(frame)

      @file_roles[@contents.file(frame)] ||= file_role(@frames.path(frame))
    end

    def file_role(path)
      return :other unless @paths.app?(path)

      @paths.template?(path) ? :template : :app
    end
  end

  # Tells whose code a path is: a gem's, Ruby's or the application's.
  class Paths
    # The folder of an installed gem, of its built extension, or of Bundler's checkout of one.
    GEM = %r{\A.*/(?:gems|extensions/[^/]+/[^/]+)/(?<folder>(?<name>[^/]+?)-(?:\d+\.[^/]*|\d+|\h{12}))/}m
    # mwrap's own files, for a checkout or a Gemfile's `path:`. An application may live in /var/lib/mwrap.
    OWN = %r{/lib/mwrap(?:_rack|/(?:active_job|auto|cli|minitest|rack|railtie|rspec|sidekiq|version)|
                       /(?:analysis|cli|processes|snapshot|support|views)/[\w/]+)?\.rb(?::-?\d+)?\z}x
    # RubyGems' wrapper scripts are in every stack. As application code, they would be charged for everything else.
    WRAPPER = %r{(?:\A/usr(?:/local)?|/(?:ruby|gems|versions|rubies)/[^/]*\d\.\d[^/]*|/bundle)/bin/[^/]+\z}
    RUBYS_OWN_COMMAND = %r{/(?:ruby-?\d[^/]*/bin/[^/]+|bin/bundler?)\z}
    NO_FILE = /\A(?:<internal:|\((?:eval|erb)\b|\z)/
    RUBY_FILE = /\.(?:rb|ru|rake|thor|gemspec)\z/

    def initialize(libraries)
      @libraries = libraries.map { |folder| "#{folder.chomp("/")}/" }.sort_by { |folder| -folder.size }
    end

    def gem_name(path) = path[GEM, "name"] || ("mwrap" if OWN.match?(path))
    def ruby?(path) = path.start_with?("<internal:", *@libraries)
    def app?(path) = !ruby?(path) && [NO_FILE, GEM, OWN, WRAPPER, RUBYS_OWN_COMMAND].none? { _1.match?(path) }

    # Whether the path is a name that code was compiled under, such as "show.html.erb" or "inline template".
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
