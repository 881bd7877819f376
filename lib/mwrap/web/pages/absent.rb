# frozen_string_literal: true

module Mwrap
  module Web
    module Pages
      # Stands in for any page when there is no process to show.
      class Absent < Page
        private

        def title = "Nothing is being tracked"
        def content = section("absent", "There are no figures", remark(@survey.scope.absence))

        # As in 2.x, which had no location to show.
        def status = Blocks::PATH.match?(@request.path) ? 404 : 200
      end
    end
  end
end
