# frozen_string_literal: true

module Mwrap
  VERSION = "3.0.0"
end
