# frozen_string_literal: true

require_relative "frames"

module Mwrap
  # Joins each site's Ruby and native stacks, and finds the joined stack's node in a CallTree.
  class Stacks
    def initialize(contents, frames, native, tree)
      @contents = contents
      @frames = frames
      @native = native
      @tree = tree
      @numbers = []
      @nodes = [0]
      @unknown = []
    end

    def node(site)
      node = ruby_part(site)
      @native.kept(site).reverse_each { |frame| node = @tree.child(node, number(frame)) }
      node
    end

    private

    def number(frame) = @numbers[frame] ||= @tree.number(@frames[frame])

    def ruby_part(site)
      return ruby_node(@contents.ruby(site)) unless @contents.ruby(site).zero?

      place = @contents.place(site)
      return @tree.child(0, number(place)) unless @frames.native?(place)

      thread = @contents.thread(site)
      return @tree.add(0, Frame.new("(thread #{@frames.text(thread)})")) unless thread.zero?

      @frames.ruby_itself?(site) ? @tree.add(0, Frame.new(Frames::RUBY_ITSELF)) : 0
    end

    def ruby_node(node)
      @contents.fold_stack(node, @nodes, @unknown) { |outer, frame| @tree.child(outer, number(frame)) }
    end
  end

  # Trims a raw native stack to the frames that the Ruby stack does not already cover. Frames are classified by their
  # library, because a stripped Ruby has few function names.
  class NativeStack
    # This many interpreter frames in a row end an extension's part. rb_protect and rb_nogvl add fewer.
    DISPATCH_RUN = 3
    LEAF_FRAMES = 4
    NONE = Array.new(0, 0).freeze
    # Without a Ruby stack, an extension counts as the caller only within this many interpreter frames.
    API_DEPTH = 6
    DISPATCH = /\A(?:rb_)?(?:vm_(?:exec|call|sendish|invoke|yield)|call_cfunc|ractor_safe_call_cfunc|yjit_|zjit_)/
    RUNTIME = /\A(?:libc|libpthread|libstdc\+\+|libc\+\+|libgcc_s|ld-linux[^.]*)[.-]/
    # Functions that allocate for their callers, and so say nothing of the cause.
    WRAPPER = /\A(?:operator\ new|(?:[\w:]+\*?\ )?(?:std|__gnu_cxx)::|
               \w*(?:[mc]alloc|realloc|strn?dup|memalign)(?:\d|_n|_body|_mul\w*)*(?:\z|[.(]))/xi

    def initialize(contents, frames)
      @contents = contents
      @frames = frames
      @roles = []
      @kept = {}
    end

    # The frames worth showing, innermost first.
    def kept(site)
      node = @contents.native(site)
      return NONE if @frames.ruby_itself?(site)
      return place_alone(site) if node.zero?

      context = context(site)
      (@kept[context] ||= {})[node] ||= cut(@contents.stack(node).reject { |frame| role(frame) == :mwrap }, context)
    end

    # The innermost function that is not an allocation wrapper, preferring one in a library.
    def culprit(site)
      frames = kept(site)
      telling = frames.lazy.reject { |frame| WRAPPER.match?(@frames[frame].name.to_s) }
      telling.find { |frame| role(frame) == :library } || telling.first || frames.last
    end

    private

    def place_alone(site)
      place = @contents.place(site)
      @frames.native?(place) ? [place] : NONE
    end

    def context(site)
      return @frames.native?(@contents.place(site)) ? :no_ruby : :unknown if @contents.ruby(site).zero?

      @contents.in_extension?(site) ? :extension : :ruby
    end

    def cut(frames, context)
      return frames if context == :no_ruby

      start = frames.index { |frame| role(frame) == :library }
      return leaf(frames) unless start && called_from?(frames.take(start), context)

      api_call(frames.take(start)) + extension(frames.drop(start))
    end

    def called_from?(inner, context)
      depth = inner.count { |frame| role(frame) == :interpreter }
      return true if context == :extension || depth.zero?

      context == :unknown && depth <= API_DEPTH && inner.none? { |frame| dispatch?(frame) }
    end

    # Of the interpreter's frames, keeps only the function of its API that the extension called.
    def api_call(inner) = inner.any? { |frame| role(frame) == :interpreter } ? named(inner.last(1)) : inner
    def named(frames) = frames.select { |frame| @frames[frame].object }

    def extension(frames)
      runs = frames.chunk { |frame| role(frame) == :interpreter }
      runs = runs.take_while { |interpreter, run| !interpreter || run.size < DISPATCH_RUN }
      kept = runs.reject(&:first).flat_map(&:last)
      kept.pop while role(kept.fetch(-1)) != :library
      kept
    end

    # The innermost frames, when no extension is involved. An unnamed one is kept only if none has a name.
    def leaf(frames)
      outside = frames.take_while { |frame| role(frame) == :runtime }
      inside = frames.drop(outside.size).take(LEAF_FRAMES)
      inside = inside.take_while { |frame| role(frame) == :interpreter && !dispatch?(frame) }
      outside + (named(inside).empty? ? inside.first(1) : named(inside))
    end

    def dispatch?(frame) = DISPATCH.match?(@frames[frame].label)
    def role(frame) = @roles[frame] ||= find_role(frame)

    # Code outside any library is a JIT's or a trampoline. The program's own main counts as runtime.
    def find_role(frame)
      return :interpreter if @frames.interpreter?(frame) || @frames.path(frame).empty?
      return :mwrap if @frames.object(frame) == "mwrap.so"

      program = @frames.path(frame) == @contents.facts.text("program")
      program || RUNTIME.match?(@frames.object(frame)) ? :runtime : :library
    end
  end
end
