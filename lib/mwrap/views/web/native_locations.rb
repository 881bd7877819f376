# frozen_string_literal: true

require_relative "../../snapshot/snapshot"
require_relative "../../support/procfs"

module Mwrap
  module Web
    # Mwrap.each names a native location by its address, as in "/lib/libz.so.1(deflate+0x2c) [0x7f10d2c]", and a
    # snapshot by its offset in the library. A link carries the offset, so that any worker can find the location.
    class NativeLocations
      NAME = /\A(?:(?<path>.*)\((?<symbol>[^()]*)\+0x(?<offset>\h+)\) )?\[0x(?<address>\h+)\]\z/mn
      FIRST_MAPPING = /^(\h+)-\h+ \S+ 0+ \S+ [1-9]/n
      # The ELF type of a program that is loaded at the addresses that it was linked for.
      FIXED_PROGRAM = 2

      # Whether a snapshot's site is the location with this name and offset.
      def self.match?(name, offset, contents, site)
        frame = contents.place(site)
        contents.kind(frame) == Snapshot::Contents::NATIVE && contents.position(frame) == offset &&
          contents.bytes(contents.file(frame)).b == name.b[NAME, "path"].to_s
      end

      # The offset of one of this process's locations, or nil if it is not native.
      def offset(name)
        parts = NAME.match(name.b) or return
        address = parts[:address].to_s.hex
        return address unless parts[:path]

        parts[:symbol].to_s.empty? ? parts[:offset].to_s.hex : address - load_bias(address)
      rescue SystemCallError
        nil
      end

      private

      def load_bias(address)
        @starts ||= Procfs.maps(:self).scan(FIRST_MAPPING).flatten.map(&:hex)
        start = @starts.reverse_each.find { |candidate| candidate <= address }.to_i
        start == @starts.first && fixed_program? ? 0 : start
      end

      def fixed_program? = File.binread(Procfs.path(:self, "exe"), 2, 16).unpack1("S") == FIXED_PROGRAM
    end
  end
end
