# frozen_string_literal: true

# The text of the README and the docs, and the commands and examples in it.
module Manual
  PAGES = Globs.expand("#{Children::ROOT}/{README.md,docs/*.md}").to_h { [_1, File.read(_1, encoding: "UTF-8")] }.freeze
  FENCED = /^```(\w*)\n(.*?)^```$/m
  # Code inside a sentence is a command if it starts with one of these programs.
  PROGRAMS = Regexp.union(%w[mwrap bundle ruby gem rake sudo kubectl heroku gcore go ssh curl])
  INLINE_COMMAND = %r{\A(?:[A-Z_]+=\S* )*(?:#{PROGRAMS} |bin/\w|\.ci/)}
  # Such as `mwrap heap diff`, which names a subcommand and is not meant to be run as it stands.
  NAME = /\Amwrap(?: heap)? [a-z]+\z/

  module_function

  def blocks(language) = PAGES.values.flat_map { _1.scan(FENCED) }.filter_map { |name, code| code if name == language }
  def languages = PAGES.values.flat_map { _1.scan(FENCED) }.map(&:first).uniq
  def prose(page) = PAGES.fetch(page).gsub(FENCED, "")
  def spans = PAGES.keys.flat_map { prose(_1).scan(/`([^`]+)`/) }.flatten.map { _1.split.join(" ") }.uniq
  def names = spans.grep(NAME)

  # Pairs of a command and the output that is shown for it.
  def transcripts = blocks("console").flat_map { _1.scan(/^\$ (.*)\n((?:(?!\$ ).*\n)*)/) }

  def commands
    lines = blocks("sh").flat_map { _1.gsub(/\\\n\s*/, "").lines } + transcripts.map(&:first)
    lines.map { _1.sub(/(\A|\s)#.*/, "").strip }.reject(&:empty?) | spans.grep(INLINE_COMMAND).grep_v(NAME)
  end

  # The one Ruby example that contains this text.
  def example(text)
    found = blocks("ruby").select { _1.include?(text) }
    found.one? ? found.first : raise(KeyError, "#{found.size} examples in the manual contain #{text.inspect}")
  end
end
