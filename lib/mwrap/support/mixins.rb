# frozen_string_literal: true

module Mwrap
  # Some public methods need a higher layer than the class that they are called on. The classes include
  # these modules, which are empty here, and lib/mwrap.rb defines their methods.

  # Gets #to_s, from the text views.
  module Printable; end

  # Gets Snapshot's #rows, #memory and #-, from the analyses.
  module Analyzable; end
end
