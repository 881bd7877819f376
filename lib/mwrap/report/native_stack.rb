# frozen_string_literal: true

module Mwrap
  class Report
    # Cuts a raw native stack down to what the Ruby stack does not already say.
    # Frames are told apart by their object, since a stripped Ruby has few names.
    class NativeStack
      # An extension that calls itself back through rb_protect or rb_nogvl has fewer frames between.
      DISPATCH_RUN = 3
      LEAF_FRAMES = 4
      # With no Ruby stack to say so, an extension further out than this is not taken for the caller.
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
        return [] if @frames.ruby_itself?(site)
        return place_alone(site) if node.zero?

        context = context(site)
        (@kept[context] ||= {})[node] ||= cut(@contents.stack(node).reject { |frame| role(frame) == :mwrap }, context)
      end

      # The innermost function that says something about the cause.
      def culprit(site)
        frames = kept(site)
        telling = frames.lazy.reject { |frame| WRAPPER.match?(@frames[frame].name.to_s) }
        telling.find { |frame| role(frame) == :library } || telling.first || frames.last
      end

      private

      def place_alone(site)
        place = @contents.place(site)
        @frames.native?(place) ? [place] : []
      end

      def context(site)
        node = @contents.ruby(site)
        return @frames.native?(@contents.place(site)) ? :no_ruby : :unknown if node.zero?

        @contents.kind(@contents.frame_of(node)) == Snapshot::Contents::EXTENSION_METHOD ? :extension : :ruby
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

      # Bare offsets inside the interpreter help nobody, so one is kept only for want of a name.
      def leaf(frames)
        outside = frames.take_while { |frame| role(frame) == :runtime }
        inside = frames.drop(outside.size).take(LEAF_FRAMES)
        inside = inside.take_while { |frame| role(frame) == :interpreter && !dispatch?(frame) }
        outside + (named(inside).empty? ? inside.first(1) : named(inside))
      end

      def dispatch?(frame) = DISPATCH.match?(@frames[frame].label)
      def role(frame) = @roles[frame] ||= find_role(frame)

      # Code in no object is a JIT's, or a trampoline. The program's main only starts the interpreter.
      def find_role(frame)
        return :interpreter if @frames.interpreter?(frame) || @frames.path(frame).empty?
        return :mwrap if @frames.object(frame) == "mwrap.so"

        program = @frames.path(frame) == @contents.facts.text("program")
        program || RUNTIME.match?(@frames.object(frame)) ? :runtime : :library
      end
    end
  end
end
