# frozen_string_literal: true

module Mwrap
  class Replay
    # An allocator with its settings, as `--allocator` names it: "jemalloc MALLOC_CONF=narenas:2".
    class Allocator
      GLIBC = "libc.so.6"
      LIBRARIES = {
        "glibc" => [GLIBC], "glibc-arena2" => [GLIBC],
        "jemalloc" => %w[libjemalloc.so.2 libjemalloc.so],
        "tcmalloc" => %w[libtcmalloc_minimal.so.4 libtcmalloc.so.4],
        "mimalloc" => %w[libmimalloc.so.3 libmimalloc.so.2 libmimalloc.so]
      }.freeze
      VARIABLES = {
        "glibc" => /\A(?:GLIBC_TUNABLES\z|MALLOC_(?!CONF\z))/, "jemalloc" => /\AMALLOC_CONF\z/,
        "tcmalloc" => /\ATCMALLOC_/, "mimalloc" => /\AMIMALLOC_/
      }.freeze

      # `library` is the file that the replayer's malloc proved to be in.
      attr_reader :name, :settings, :library

      def self.known = LIBRARIES.keys.map { |name| new(name) }

      def initialize(description)
        base, *assignments = description.b.strip.split(/\s+(?=[A-Za-z_]\w*=)/)
        @name = Terminal.escape(description.b.strip)
        @base = base.to_s
        @candidates = LIBRARIES[@base] || [file(@base)]
        @settings = @base == "glibc-arena2" ? { "MALLOC_ARENA_MAX" => "2" } : {}
        assignments.each { |assignment| assignment.partition("=").then { |key, _, value| @settings[key] = value } }
        @preload = []
        @remarks = []
      end

      # The loader goes on without a library that it cannot preload, so the replayer is asked what it got.
      def installed?(trace) = @candidates.any? { |candidate| in_use?(trace, candidate) }

      def verify(trace)
        return if installed?(trace)

        cause = LIBRARIES.key?(@base) ? "is not installed" : "is no library with a malloc that can be preloaded"
        raise Failure, "#{Terminal.escape(@base)} #{cause}: the replay would have used #{library}."
      end

      def replay(trace, &)
        Program.run(trace, [trace["chunks"], trace.calls], env: settings, preload: @preload, profile: true, &)
      end

      def inherited_settings
        pattern = VARIABLES[@base.delete_suffix("-arena2")] || Regexp.union(VARIABLES.values)
        ENV.to_h.select { |key, _| key.b.match?(pattern) && !settings.key?(key) }
      end

      def notes
        inherited = inherited_settings.map { |key, value| Terminal.escape("#{key.b}=#{value.b}") }
        [("#{name} has #{inherited.join(" ")} from the environment." if inherited.any?),
         *@remarks.uniq.first(3).map { |remark| "#{name} said: #{Terminal.escape(remark)}" }].compact
      end

      private

      def file(path)
        unless File.file?(path)
          raise Failure, "--allocator takes #{LIBRARIES.keys.join(", ")}, or the path of a library; not \"#{name}\"."
        end

        File.absolute_path(path, Dir.pwd.b).tap do |whole|
          raise Failure, "cannot preload #{name}: its path has a space or a colon. Link to it." if whole.match?(/[ :]/)
        end
      end

      def in_use?(trace, candidate)
        @preload = [candidate] - [GLIBC]
        @remarks = []
        found = ""
        Program.run(trace, [0, 0], env: settings, preload: @preload) do |word, rest|
          found = rest if word == "allocator"
          @remarks << "#{word} #{rest}" unless %w[allocator point result].include?(word)
        end
        @library = Terminal.escape(found)
        candidate.include?("/") ? File.identical?(found, candidate) : File.basename(found) == candidate
      end
    end
  end
end
