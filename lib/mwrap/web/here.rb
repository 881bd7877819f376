# frozen_string_literal: true

module Mwrap
  module Web
    # This process, asked as a Remote is. It needs no control socket.
    class Here
      def pid = Process.pid

      def snapshot(gc: false)
        GC.start if gc
        Mwrap.snapshot
      end
    end
  end
end
