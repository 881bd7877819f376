# frozen_string_literal: true

require_relative "snapshot"
require_relative "symbolizer"

module Mwrap
  # One named frame of a stack. All its text is valid UTF-8.
  class Frame
    attr_reader :name, :file, :line, :object, :label

    # `object` is the file name of the library that a named C function is in.
    def initialize(name, file: nil, line: nil, object: nil)
      @name = name
      @file = file
      @line = line
      @object = object
      where = object ? [object, *("#{File.basename(file)}:#{line}" if file)].join(" ") : source
      @label = (name && where ? "#{name} (#{where})" : name || where.to_s).freeze
    end

    def native? = !object.nil? || label.match?(/(?:\A|\+)0x\h+\z/)
    def source = ("#{file}:#{line}" if file)
    def function = object ? "#{name} (#{object})" : name || label
  end

  # Builds the Frame for each of one snapshot's frames, on demand and once.
  class Frames
    RUBY_ITSELF = "(Ruby itself, outside any line: start-up, threads and GC)"

    def initialize(contents, symbolizer)
      @contents = contents
      @symbolizer = symbolizer
      @interpreter = contents.facts.text("interpreter")
      @frames = []
      @texts = []
      @symbols = {}
    end

    def [](frame) = @frames[frame] ||= build(frame)
    def text(string) = @texts[string] ||= @contents.text(string)
    def path(frame) = text(@contents.file(frame))
    def ruby?(frame) = @contents.kind(frame) == Snapshot::Contents::RUBY
    def native?(frame) = @contents.kind(frame) == Snapshot::Contents::NATIVE
    def interpreter?(frame) = native?(frame) && !@interpreter.empty? && path(frame) == @interpreter
    def object(frame) = path(frame).rpartition("/").last

    # Whether the interpreter allocated at this site with no Ruby code running.
    def ruby_itself?(site)
      @contents.ruby(site).zero? && @contents.thread(site).zero? && interpreter?(@contents.place(site))
    end

    # What Ruby maps as it starts has a fixed size, and only fills: up to 3.2, a transient heap of 32 MB.
    def fixed?(site) = @contents.kind_of(site) == :mapped && ruby_itself?(site)

    private

    def build(frame)
      return build_native(frame) if native?(frame)

      name = text(@contents.name(frame))
      return Frame.new(name.empty? ? "(unknown)" : name) unless ruby?(frame)

      Frame.new(name.empty? ? nil : name, file: path(frame), line: @contents.line(frame))
    end

    def build_native(frame)
      position = @contents.position(frame)
      name, file, line = symbols(frame)[position]
      return Frame.new(name, file: file, line: line, object: object(frame)) if name

      Frame.new("#{"#{object(frame)}+" unless path(frame).empty?}0x#{position.to_s(16)}")
    end

    # Resolves all the frames of a library when the first is needed, to run binutils only once.
    def symbols(frame)
      key = object_key(frame)
      @symbols[key] ||= begin
        positions = native_frames.fetch(key).map { |other| @contents.position(other) }
        @symbolizer.resolve(@contents.bytes(key.first), text(key.last), positions, @contents.facts)
      end
    end

    def object_key(frame) = [@contents.file(frame), @contents.name(frame)]

    def native_frames
      @native_frames ||= (1..@contents.frame_count).select { |id| native?(id) }.group_by { |id| object_key(id) }
    end
  end

  # The stacks of any number of snapshots, in one tree. Stacks with the same labels share a node. Node 0 is the root,
  # and a caller always has a lower number than its callees.
  class CallTree
    # The last two are indexed by node, and hold the numbers of its caller and of its frame.
    attr_reader :frames, :callers, :node_frames

    def initialize
      @frames = []
      @frame_numbers = {}
      @callers = [0]
      @node_frames = [0]
      @first_children = [0]
      @other_children = {}
    end

    def size = @callers.size
    def caller_of(node) = @callers[node]
    def frame_of(node) = @node_frames[node]
    def number(frame) = @frame_numbers[frame.label] ||= (@frames << frame).size - 1
    def add(outer, frame) = child(outer, number(frame))

    # Most nodes have only one child, and an Array finds that much sooner than a Hash.
    def child(outer, frame_number)
      first = @first_children[outer]
      return @first_children[outer] = new_node(outer, frame_number) if first.zero?
      return first if @node_frames[first] == frame_number

      @other_children[(outer << 30) | frame_number] ||= new_node(outer, frame_number)
    end

    # The node's frames, innermost first.
    def stack(node)
      stack = [] #: Array[Frame]
      until node.zero?
        stack << @frames[@node_frames[node]]
        node = @callers[node]
      end
      stack
    end

    def inspect = "#<#{self.class} #{size} nodes>"

    private

    def new_node(outer, frame_number)
      @node_frames << frame_number
      @first_children << 0
      (@callers << outer).size - 1
    end
  end
end
