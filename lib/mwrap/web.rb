# frozen_string_literal: true

require "digest"
require "json"
require_relative "../mwrap"
require_relative "html"
require_relative "report"
%w[html pprof prometheus units].each { |file| require_relative "formats/#{file}" }

module Mwrap
  # The pages and exports behind MwrapRack and `mwrap serve`. It speaks Rack, and needs no gem to do so.
  module Web
    # A request that is answered with one line.
    class Refusal < Error
      attr_reader :status

      def initialize(status, message)
        super(message)
        @status = status
      end
    end
  end
end

%w[request markup page here family machine survey sites store readings growth metrics exports pages/overview
   pages/growing pages/locations pages/blocks pages/heap_pages pages/absent app].each do |file|
  require_relative "web/#{file}"
end
