# frozen_string_literal: true

module Mwrap
  class Diagnosis
    # A holder's steps for a reader who does not know the VM. `mwrap heap` shows them as the dump has them.
    module PlainSteps
      WORDS = { "(env)" => "(its variables)", "(ment)" => "(a method)", "(iseq)" => "(compiled code)",
                "(iclass)" => "(an included module)", "(data other threads)" => "(a running thread's variables)",
                "root finalizers" => "Ruby's table of finalizers" }.freeze
      # These are only how Ruby stores the contents of the step before.
      STORAGE = /\A\((?:hidden \w+|fields)\)\z/
      EXPLAINED_ROOT = /\Aroot \w+ \((.*)\)\z/
      WITHOUT_COUNT = /\A.*?(?=(?: ×\d+)?\z)/

      def self.of(steps)
        shown = steps.reject.with_index { |step, at| STORAGE.match?(step) && at < steps.size - 1 }
        shown.map { |step| step[EXPLAINED_ROOT, 1] || step.sub(WITHOUT_COUNT) { |name| WORDS.fetch(name, name) } }
      end
    end
  end
end
