# frozen_string_literal: true

# Gives mkmf the configuration of the Ruby in GUEST_ROOT.
root = ENV.fetch("GUEST_ROOT")
path = Dir.glob("usr/lib/aarch64-linux-gnu/ruby/*/rbconfig.rb", base: root).fetch(0)

Object.send(:remove_const, :RbConfig)
Object.send(:remove_const, :CROSS_COMPILING)
CROSS_COMPILING = "aarch64-linux-gnu"
TOPLEVEL_BINDING.eval(File.read("#{root}/#{path}"), "/#{path}")

changes = %w[rubyhdrdir rubyarchhdrdir].to_h { |key| [key, root + RbConfig::CONFIG.fetch(key)] }
changes["CC"] = "aarch64-linux-gnu-gcc --sysroot=#{root}"
changes.each { |key, value| RbConfig::CONFIG[key] = RbConfig::MAKEFILE_CONFIG[key] = value }
