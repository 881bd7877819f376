# frozen_string_literal: true

require "fileutils"
require "rbconfig"

module Bench
  ROOT = File.expand_path("..", __dir__)
  SCRATCH = File.join(ROOT, "tmp", "bench")

  # One way to run a workload: variables to set, and words to put before `ruby`.
  Contender = Struct.new(:name, :env, :prefix)

  # Bare Ruby twice, to show the noise; mwrap; and the tools that it is compared with.
  module Contenders
    class << self
      def all
        [Contender.new("bare", {}, []), Contender.new("bare again", {}, []), mwrap, mwrap("sampled", "sample:512k"),
         mwrap("stacks", "stack:all"), mwrap("native", "stack:all,bt:32"), heaptrack, old_mwrap].compact
      end

      # What the launcher sets up, without the launcher's own start.
      def mwrap(name = "mwrap", options = "")
        mwrap = "listen:1,#{options}"
        Contender.new(name, { "LD_PRELOAD" => File.join(ROOT, "lib/mwrap/mwrap.so"), "MWRAP" => mwrap }, [])
      end

      private

      def heaptrack
        return warn("heaptrack is not installed, so it is left out") unless system("heaptrack -v", out: File::NULL)

        Contender.new("heaptrack", {}, ["heaptrack", "-o", File.join(SCRATCH, "heaptrack")])
      end

      def old_mwrap
        library = install_old_mwrap
        env = { "LD_PRELOAD" => library }
        return Contender.new("mwrap 2.3.0", env, []) if library && system(env, RbConfig.ruby, "-e0", err: File::NULL)

        warn "mwrap 2.3.0 does not install and run on this Ruby, so it is left out"
      end

      def install_old_mwrap
        home = File.join(SCRATCH, "mwrap-2.3.0-ruby-#{RUBY_VERSION}")
        unless File.directory?(home)
          system(*%w[gem install --no-document mwrap --version 2.3.0 --install-dir], home, %i[out err] => File::NULL)
        end
        Dir.glob("#{home}/extensions/**/mwrap.so").first
      end
    end
  end
end
