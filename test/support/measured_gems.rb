# frozen_string_literal: true

# The versions that test/fixtures/leaks/expected.tsv was measured with. Newer ones have the fixes.
%w[json psych].each { |name| Gem::Specification.find_all_by_name(name).find(&:default_gem?)&.activate }
Gem::Specification.find_all_by_name("nokogiri", "1.13.10").first&.activate
