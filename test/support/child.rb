# frozen_string_literal: true

# Helpers for the scripts that Children#observe runs.
require "fiddle"
require "mwrap"

def report(*values)
  $stdout.binmode.write(Marshal.dump(values.size == 1 ? values.first : values))
end

# The location of the line of app.rb that ends in the comment `# MARK`.
def marked(mark)
  Mwrap.quiet { "app.rb:#{File.readlines("app.rb").index { |line| line.end_with?("# #{mark}\n") } + 1}" }
end

def locations = Mwrap.each.map { |name, *| name }
def at(mark) = Mwrap[marked(mark)]

# How many live blocks of this size a location has. Ruby's inline caches for the line don't count.
def blocks_of(size, location)
  location ? location.each.count { |block_size, _| block_size == size } : 0
end

def error_from
  yield
  nil
rescue StandardError => e
  e.class
end
