# frozen_string_literal: true

module Mwrap
  # A command could not do its job. The message says why, and what to do about it.
  class Failure < Error
    attr_reader :status

    def initialize(message, status: 2)
      super(message)
      @status = status
    end
  end
end
