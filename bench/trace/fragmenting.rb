# frozen_string_literal: true

# A threaded server in small. Each request builds a burst of strings on one of the threads, and a
# few of them outlive it in a shared cache, where they pin that thread's arena.
THREADS = 8
REQUESTS = 48
CACHE = Array.new(4000)
RANDOM = Random.new(1)

def serve(request)
  largest = [600, 3000, 12_000, 40_000].fetch(request % 7 % 4)
  parts = Array.new(50_000_000 / (largest + 3000)) { "x" * RANDOM.rand((largest / 4)..largest) }
  parts.sample(100, random: RANDOM).each { |part| CACHE[RANDOM.rand(CACHE.size)] = part }
  parts.clear
end

done = Queue.new
queues = Array.new(THREADS) do
  Queue.new.tap { |queue| Thread.new { loop { done << serve(queue.pop) } } }
end
REQUESTS.times do |request|
  queues[request % THREADS] << request
  done.pop
  GC.start
end

# The peak RSS, and the part of it that is not malloc's: mapped files, and Ruby's heap pages.
status = File.read("/proc/self/status")
peak, files = %w[VmHWM RssFile].map { |key| Integer(status[/^#{key}:\s+(\d+)/, 1]) * 1024 }
puts peak, files + (GC.stat(:heap_allocated_pages) * GC::INTERNAL_CONSTANTS.fetch(:HEAP_PAGE_SIZE))
