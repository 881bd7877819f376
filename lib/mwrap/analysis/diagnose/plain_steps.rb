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
      # Rails keeps the value in a block that is a method of the class.
      CLASS_ATTRIBUTE = %r{((?<=\0)Class\0)?\(ment\)\0Proc \([^\0]*/active_support/class_attribute\.rb:\d+\)\0\(env\)}
      EXPLAINED_ROOT = /\Aroot \w+ \((.*)\)\z/
      WITHOUT_COUNT = /\A.*?(?=(?: ×\d+)?\z)/

      def self.of(steps)
        steps = steps.join("\0").gsub(CLASS_ATTRIBUTE, "(a class_attribute)").split("\0")
        shown = steps.reject.with_index { |step, at| STORAGE.match?(step) && at < steps.size - 1 }
        shown.map { |step| step[EXPLAINED_ROOT, 1] || step.sub(WITHOUT_COUNT) { |name| WORDS.fetch(name, name) } }
      end
    end
  end
end
