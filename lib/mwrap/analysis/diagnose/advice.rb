# frozen_string_literal: true

module Mwrap
  class Diagnosis
    # What each kind of growth means, and what to do about it.
    module Advice
      SUMMARIES = {
        lost: "C code allocates here and never frees: no pointer reaches the blocks.",
        native: "Memory from malloc grows, and no Ruby object was seen to keep it.",
        growing: "Memory from malloc grows. Here mwrap cannot tell whether objects or C code keep it.",
        retained: "Ruby objects pile up, or the C memory that they keep.",
        compiled: "Code is compiled over and over, and kept.",
        mapped: "Anonymous mappings grow.",
        threads: "Threads or fibers pile up."
      }.freeze
      BY_KIND = {
        lost: "Free what this call returns, or upgrade the extension. `mwrap leaks --native 32 -- COMMAND` names " \
              "the C function, for a report to its authors.",
        native: "Look for a close, free or release that this call needs, or a cache in the library that can be " \
                "bounded. `mwrap leaks --native 32 -- COMMAND` tells whether C code has lost it, and where.",
        growing: "Look for what keeps this line's results, or for a close or free that it needs. `mwrap heap top` " \
                 "can read a file of ObjectSpace.dump_all.",
        retained: "Remove entries when their work is done, or bound the collection. If it is a cache that is still " \
                  "filling, watch for longer.",
        compiled: "Compile the code once and reuse it: cache the template, or pass values as arguments instead of " \
                  "putting them into the source.",
        mapped: "Unmap or dispose of what this call creates. If it is another runtime's heap, such as V8's, look " \
                "for what piles up inside that.",
        threads: "Make each one end and join it, or share one pool. One that waits for ever, as in a pool that was " \
                 "not shut down, keeps its stack and all that it refers to."
      }.freeze
      # Of the way to where they pile up. Below that, a queue may be only a part of each object that piles up.
      BY_HOLDER = {
        /\Aroot finalizers/ => "A finalizer and all that it refers to last until its object is collected. If it " \
                               "refers to that object, build it in a class method from values that do not. " \
                               "Otherwise find what keeps the object.",
        /\Aroot end_proc/ => "Each call adds an at_exit handler, which keeps all that its block captures. Add it once.",
        /\Aroot extension/ => "The extension registers objects with the GC and never releases them. Upgrade it, or " \
                              "turn off its cache.",
        /Ruby's table of symbols/ => "Ruby keeps the name of every method and variable for ever. Use a fixed set of " \
                                     "names, and put what varies in a Hash or an argument.",
        /enabled TracePoints/ => "A TracePoint keeps all that its block captures until it is disabled. Disable it " \
                                 "when it is done, or give `enable` a block.",
        /ActiveSupport::Notifications/ => "Each subscriber keeps all that its block captures. Subscribe once at " \
                                          "boot, or use `subscribed`, which unsubscribes afterwards. Each event's " \
                                          "name is kept too, so use a fixed set of names.",
        /WeakKeyMap/ => "An entry lasts as long as its key. Find what keeps the keys, which may be their own values.",
        /Thread::Queue\)? \(hidden array\)|ThreadPool\S* @queue / =>
          "If work is queued faster than it is taken, add consumers or bound the queue, as SizedQueue and " \
          "`max_queue:` do. Otherwise bound what its entries keep."
      }.freeze
      # Of the steps from the holder on. One of these further up, such as a class_attribute's block, does not pile up.
      BY_MEMBERS = {
        /Thread \(ended/ => "A thread that has ended keeps its value and its stacks. Drop the Thread once you have " \
                            "joined it.",
        /\(in no constant\)/ => "A class that was reloaded or made at run time keeps all its methods and constants. " \
                                "Remove it and its instances from their holder, or make it once.",
        /Proc \(the block at/ => "Each block keeps all the variables around it, and self. Remove it from its holder " \
                                 "when it is done, or register it once."
      }.freeze
      # Of all the steps.
      BY_STEPS = {
        /\(iclass\) ×/ => "Ruby never removes a module that was included or prepended. Add it once, at boot.",
        /\A(Thread\.current|Thread@|Fiber@)/ =>
          "A thread's variables last as long as it does, and a server reuses its threads. Clear or restore this one " \
          "in an `ensure`, or bound it, and keep its name fixed. If a long job is still filling it, watch for longer.",
        /MatchData String\S*\z/ => "A MatchData keeps the whole text that was searched. Keep only its captures, and " \
                                   "bound the collection.",
        /String ×2\z/ => "#{BY_KIND.fetch(:retained)} These Strings share the text of others, so if each is only " \
                         "the end of a larger one, keep a copy of it: `text + \"\"`.",
        /in a chain\)\z/ => "Each refers to the next, as an exception does to its `cause`, so the first keeps " \
                            "them all. Clear that reference, or bound the chain.",
        /\Aroot vm .* Ractor Thread |\(data other threads\)/ =>
          "A thread keeps them, in a variable of a method that is still running or in `Fiber[]`. Handle each piece " \
          "and let it go, or work in batches."
      }.freeze
      ENUMERATORS_FIBER = /\bEnumerator\S*( Fiber)?(?!.*\b(Fiber|Thread)\b)/
      ENUMERATOR = "An Enumerator keeps a fiber from its first `next`. Call `rewind` when you are done, or drop it."
      NATIVE_OBJECT = "This one object keeps more and more in its C library. Read or clear what collects there, such " \
                      "as unread messages or a cache, or close the object and make a new one from time to time."
      UNCOLLECTED = "Close or free these objects as soon as you are done with them, or reuse one. Their extension " \
                    "should report its memory with rb_gc_adjust_memory_usage. If the GC is disabled, enable it."
      DISABLED = "Find the `GC.disable`. If it is there on purpose, collect more often. Otherwise call `GC.enable`."
      SPIKE = "Do this work in batches, or stream its result, so that less is live at once. `mwrap spikes` shows " \
              "its stacks."

      def self.for(kind, holder = nil) = (holder && for_holder(kind, holder)) || BY_KIND.fetch(kind)

      def self.for_holder(kind, holder)
        case kind
        when :threads then matching({ ENUMERATORS_FIBER => ENUMERATOR }, holder.steps)
        when :retained
          return NATIVE_OBJECT if holder.one_native_object?

          matching(BY_HOLDER, holder.way) || matching(BY_MEMBERS, holder.shown_below.map(&:step)) ||
            matching(BY_STEPS, holder.steps)
        end
      end

      def self.matching(table, steps) = steps.join(" ").then { |text| table.find { _1.first.match?(text) }&.last }
    end
  end
end
