# frozen_string_literal: true

# What becomes of each command and Ruby example in the manual. The tests in test/docs run these lists, and
# text_test.rb fails if the manual has something that is in none of them.
module ManualPlan # rubocop:disable Metrics/ModuleLength -- it has only lists
  AUDIT = %r{app/models/audit\.rb:7}
  EXPORT = %r{app/models/export\.rb:5}
  THUMBNAIL = %r{app/models/thumbnail\.rb:7}
  LEAK = /retained: [^\n]*#{AUDIT}.*under POST .orders.*held by Audit::EVENTS/m
  QUIET = /\A\z/

  # Each list is run in order, in one copy of test/fixtures/shop. A command has its exit status, and a pattern for what
  # it prints or writes to the file of `-o`.
  COMMANDS = {
    scripts: {
      "mwrap ruby examples/leak.rb" => [0, %r{location\n +~?51,\d{3},\d{3} +50,0\d\d  examples/leak\.rb:6}],
      "mwrap ruby app.rb" => [0, /location\n +~?10,\d{3},\d{3} .*#{AUDIT}/],
      "mwrap --stack all --out out ruby app.rb" => [0, QUIET],
      "mwrap report out --by app" => [0, /10\.\d MB .*#{AUDIT}/],
      "mwrap report out -n 3" => [0, /10\.\d MB .*#{AUDIT}/],
      "mwrap report out --format html -o report.html" => [0, /<html.*#{AUDIT}/m],
      "mwrap report out --format pprof -o heap.pb.gz" => [0, /inuse_space/],
      "mwrap leaks -- ruby app.rb" => [1, /2\.0 MB .*#{THUMBNAIL}/],
      "mwrap check -r ./app.rb -e Thumbnail.render" => [1, /lost: 4\.1 kB an iteration at #{THUMBNAIL}/],
      "mwrap --alarm 100m ruby export_job.rb" => [0, /ExportJob has been running.*\n.* at export_job\.rb:6/],
      "MWRAP=dump_path:totals.%p.txt,dump_min:1m mwrap ruby app.rb" => [0, QUIET],
      "mwrap doctor" => [0, /Tracking works/],
      "mwrap --help" => [0, /dump_path:FILE/],
      "mwrap check --help" => [0, /--max-memory/],
      "mwrap ruby -e0" => [0, /were live at exit/],
      "ruby -e0" => [0, QUIET]
    },
    tracked_process: {
      "mwrap snapshot PID --gc -o before/" => [0, //],
      "mwrap diagnose PID" => [1, LEAK],
      "mwrap diff before PID --gc" => [0, /\+\S+ [kM]B .*#{AUDIT}/],
      "mwrap report PID --by class" => [0, /malloc/],
      "mwrap report PID --by tag" => [0, %r{B .*POST /orders}],
      "mwrap top PID" => [0, /MB .*#{AUDIT}/],
      "mwrap memory PID" => [0, /This is fragmentation/],
      "mwrap leaks PID --peek" => [1, /#{THUMBNAIL}.*4096 bytes at 0x/m],
      "mwrap heap dump PID -o heap.json" => [0, /"name":"Audit::EVENTS"/],
      "mwrap heap redact heap.json -o shareable.json.gz" => [0, /"name":"Audit::EVENTS"/],
      "mwrap heap top heap.json" => [0, /MB .*Array 0x\h+\n +Audit::EVENTS/],
      "mwrap heap histo heap.json" => [0, /MB +\S+ +String$/],
      "mwrap heap why heap.json String" => [0, /Audit::EVENTS \(Array\) → String/],
      "mwrap heap diff old.json heap.json" => [0, /\+\S+ [kM]B .*String$/],
      "mwrap heap trace PID on" => [0, //],
      "mwrap heap dump PID -o traced.json" => [0, /"name":"Audit::EVENTS"/],
      "mwrap heap trace PID off" => [0, //],
      "mwrap heap histo traced.json --by line" => [0, /String at .*#{AUDIT}/],
      "gcore PID" => [0, /Saved corefile/],
      "mwrap diagnose core.PID" => [1, /lost: .*#{THUMBNAIL}/]
    },
    untracked_process: {
      "gcore PID" => [0, /Saved corefile/],
      "mwrap leaks core.PID" => [1, /MB .* 4,104 bytes/],
      "mwrap attach --sample 512k PID" => [0, /Tracking process/],
      "mwrap detach PID" => [0, /No longer tracking/]
    },
    launched_server: {
      "mwrap diagnose PID" => [1, /\A(?!.*uncollected)(?=.*spike: [^\n]*#{EXPORT}).*#{LEAK}/m],
      "mwrap report PID --watch 10s" => [0, /growing  #{AUDIT}/],
      "mwrap ps PID" => [0, /cluster worker 0/],
      "mwrap spikes PID" => [0, %r{MB .*GET /export\n.*#{EXPORT}}],
      "mwrap report PID --by require" => [0, /MB  activesupport/]
    },
    automatic_server: { "bundle exec mwrap diagnose PID" => [1, LEAK] },
    stopped_server: { "mwrap diagnose snapshots --format markdown -o ticket.md" => [1, /spike.*#{EXPORT}/m] },
    profiler: { "go tool pprof -top 'http://127.0.0.1:6927/debug/pprof/heap?gc=1'" => [0, /Type: inuse_space/] },
    replay: {
      "mwrap --trace traces ruby bench/trace/fragmenting.rb" => [0, //],
      "mwrap replay traces" => [0, /MB .* jemalloc$/],
      "mwrap replay traces -a glibc -a 'jemalloc MALLOC_CONF=narenas:2,dirty_decay_ms:0' --format html " \
      "-o replay.html" => [0, /<html.*narenas:2/m]
    },
    demo: { "bin/demo" => [0, %r{51,\d{3},\d{3} .* examples/leak\.rb:6}] },
    relinking: { "ruby ext/mwrap/extconf.rb --with-urcu-dir=DIR && make" => [0, /linking shared-object .*mwrap\.so/] },
    older_gem: { "gem uninstall mwrap --version '< 3'" => [0, /Successfully uninstalled mwrap-2\.3\.0/] }
  }.freeze

  # These run until they are stopped.
  SERVERS = {
    launched: "mwrap bundle exec puma",
    automatic: "MWRAP=1 bin/rails server",
    bundled: "MWRAP= bundle exec mwrap bin/rails server",
    recording: "mwrap --stack all --out snapshots --every 10m bundle exec puma",
    pages: "mwrap serve PID"
  }.freeze

  # test/install_test.rb runs this.
  INSTALL = "gem build mwrap.gemspec --output mwrap.gem && gem install --local mwrap.gem"

  NOT_RUN = {
    /\Akubectl / => "It needs a Kubernetes cluster.",
    /\Aheroku / => "It needs a Heroku account.",
    /\Asudo apt-get / => "It changes the system. bin/setup.sh installs the same packages.",
    %r{bin/test\b|\A\.ci/run\z} => "It runs this test.",
    %r{bin/bench\b|ruby bench/\w+\.rb} => "It is a benchmark, which takes minutes on a quiet machine.",
    /\Abundle exec rake / => "It takes minutes. A test checks that the task exists."
  }.freeze

  # Each Ruby example is known by a piece of its text. It has code to run after it, and a pattern for the output.
  EXAMPLES = {
    untracked: {
      "Mwrap.check(allow:" => ["p result.clean?", /#{THUMBNAIL}.*^true$/m],
      "usage = Mwrap.measure" => ["p usage.peak_bytes / 10**7", /#{EXPORT}.*^12$/m],
      "Mwrap::Heap.why(" => ["", /\AAudit::EVENTS → Array\[0\]$/],
      "Mwrap.start(stack: :all)" => ["p Mwrap.tracking?", /kB .*#{AUDIT}.*^false$/m]
    },
    launched: {
      "before = GC.start.then" => ["", /\+\S+ kB .*#{AUDIT}/],
      'Mwrap.tag("nightly export")' => ["p Mwrap.snapshot.rows(by: :tag).map(&:location)", /"nightly export"/],
      "leaks = Mwrap.leaks(" => ["", /#{THUMBNAIL} lost \d{6} bytes/],
      "memory = Mwrap.memory" => ["p memory.parts.values.sum == memory.rss", /live malloc.*^true$/m],
      "Mwrap.each(10_000)" => ["", /#{AUDIT} holds \d{5,} of the \d{5,} bytes/]
    }
  }.freeze

  # These are parts of a test suite or an application. The tests put each in its place.
  PARTS = {
    failing_tests: "class MemoryTest", passing_tests: "class ShopTest", specs: "RSpec.describe Export",
    gemfile: 'gem "mwrap"', initializer: "logger: Rails.logger", routes: "mount MwrapRack.new",
    rack_tag: "wiki page", sidekiq: "Sidekiq.configure_server",
    basic_auth: "Rack::Auth::Basic" # test/lib/views/web/rack_test.rb runs this.
  }.freeze
end
