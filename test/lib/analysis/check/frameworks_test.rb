# frozen_string_literal: true

require "test_helper"

class CheckFrameworksTest < MwrapTest
  # The children run outside the bundle.
  GEMS = %w[minitest rspec-expectations rspec-support diff-lcs].flat_map do |name|
    Gem::Specification.find_by_name(name).full_require_paths.map { |path| "-I#{path}" }
  end.freeze

  def test_minitest_fails_with_the_report
    write("leak_test.rb", <<~RUBY)
      require "fiddle"
      require "minitest/autorun"
      require "mwrap/minitest"
      class LeakTest < Minitest::Test
        def test_clean = assert_no_leaks(iterations: 50) { "x" * 900 }
        def test_leak = assert_no_leaks("in malloc", iterations: 50) { Fiddle.malloc(900) }
      end
    RUBY
    result = mwrap(RUBY, *GEMS, "leak_test.rb", env: { "MT_NO_PLUGINS" => "1" })

    assert_match(/^in malloc\n1 leak in 50 iterations.*^lost: 900 B an iteration at leak_test.rb:6$/m, result.out)
    assert_includes result.out, "2 runs, 2 assertions, 1 failures, 0 errors"
  end

  # It saves no record, since Ruby 3.1 would then lose a block of a WeakMap.
  def test_writes_inside_the_transaction_of_a_rails_test_get_a_note_whose_advice_works
    notes, allowed = observe(<<~RUBY, env: with_active_record)
      require "active_record"
      ActiveRecord::Base.establish_connection(adapter: "sqlite3", database: ":memory:")
      ActiveRecord::Base.lease_connection.create_table(:posts) { _1.integer :views }
      class Post < ActiveRecord::Base; end
      ActiveRecord::Base.connection_pool.pin_connection!(true) # as the fixtures do
      write = -> { Post.transaction { Post.update_all(views: 1) } }
      notes = Mwrap.check(iterations: 1000, &write).notes
      report notes, Mwrap.check(iterations: 1000, allow: notes.join[/`allow: "(.+)"`/, 1], &write).then { [_1.clean?, _1.allowed.size] }
    RUBY

    assert_match(/\AAn open transaction keeps/, notes.first)
    assert_equal [true, 1], allowed
  end

  def test_rspec_fails_with_the_report_and_never_passes_without_a_verdict
    clean, leak, expected, *undecided = observe(<<~RUBY, flags: GEMS)
      require "mwrap/rspec"
      extend RSpec::Matchers
      def failure
        yield
        nil
      rescue RSpec::Expectations::ExpectationNotMetError => e
        e.message
      end
      report failure { expect { "x" * 900 }.not_to leak_memory(iterations: 20) },
             failure { expect { Fiddle.malloc(900) }.not_to leak_memory(iterations: 20) },
             failure { expect { Fiddle.malloc(900) }.to leak_memory(iterations: 20) },
             failure { expect { sleep 0.02 }.to leak_memory(max_time: 0.02) },
             failure { expect { sleep 0.02 }.not_to leak_memory(max_time: 0.02) }
    RUBY

    assert_equal [nil, nil], [clean, expected]
    assert_match(/^lost: 900 B an iteration at app.rb:10$/, leak)
    undecided.each { |message| assert_includes message, "No verdict" }
  end
end
