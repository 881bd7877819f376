# frozen_string_literal: true

require "test_helper"
require "support/cluster"
require "support/packages"

# A new Rails application with one line in its Gemfile and one variable, started by its own commands.
class NewRailsTest < MwrapTest
  include Cluster
  include Packages

  FILES = {
    "config/routes.rb" => "Rails.application.routes.draw { resources :products, only: :show }",
    "app/jobs/export_job.rb" => <<~RUBY,
      class ExportJob < ApplicationJob
        SENT = []
        def perform = SENT << ("x" * 100_000)
      end
    RUBY
    "app/controllers/products_controller.rb" => <<~RUBY
      class ProductsController < ApplicationController
        SEEN = []
        def show
          SEEN << (params[:id] * 10_000)
          ExportJob.perform_later
          head :ok
        end
      end
    RUBY
  }.freeze

  def test_diagnose_names_the_action_by_its_route_and_the_job
    make_application
    with_server("web", *%w[bin/rails server -b 127.0.0.1 -p 0], env: tracked.merge("WEB_CONCURRENCY" => "2")) do |web|
      with_server("jobs", "bin/jobs", env: tracked) do |jobs|
        address = await_log("web", /booted.*booted/m)[%r{http://127\.0\.0\.1:\d+}]
        await_log("jobs", /Started Worker/)
        requesting(URI("#{address}/products/jane-doe")) do
          assert_equal [["retained", "GET /products/:id", "app/controllers/products_controller.rb:4"]], findings(web)
          assert_equal [["retained", "ExportJob", "app/jobs/export_job.rb:3"]], findings(jobs)
        end
      end
    end
  end

  private

  def environment
    @environment ||= begin
      path, home = provide(<<~SH).lines(chomp: true)
        use_ruby 3.4 >&2
        export GEM_HOME=$cache/gems/rails
        [[ -x $GEM_HOME/bin/rails ]] || gem install --no-document --install-dir "$GEM_HOME" rails -v 8.1.4 >&2
        printf '%s\\n' "$PATH" "$GEM_HOME"
      SH
      { "PATH" => "#{home}/bin:#{path}", "GEM_HOME" => home, "RAILS_ENV" => "production", "SECRET_KEY_BASE" => "x" }
    end
  end

  def tracked = environment.merge("MWRAP" => "sample:512k")

  # A gem server in a folder, with every platform's gem. Bundler must pick the prebuilt one.
  def serve_gems
    FileUtils.rm_rf(Dir.glob("#{environment.fetch("GEM_HOME")}/{cache,gems,specifications}/mwrap-*"))
    FileUtils.mkdir("#{folder}/server")
    FileUtils.cp_r("#{ROOT}/pkg", "#{folder}/server/gems")
    succeed(*%w[/usr/bin/gem generate_index --directory server])
    "file://#{folder}/server"
  end

  def make_application
    succeed(*%w[rails new . --name shop --api --skip-git --skip-bundle --skip-kamal --skip-thruster --skip-dev-gems
                --skip-rubocop --skip-brakeman --skip-bundler-audit --skip-active-storage], env: environment)
    File.write("#{folder}/Gemfile", %(gem "mwrap", source: "#{serve_gems}", require: "mwrap/auto"\n), mode: "a")
    provide(%(cd #{folder}; #{environment.map { |name, value| "#{name}=#{value}" }.join(" ")} bundle install --quiet))
    assert_match(/-x86_64-linux-gnu$/, succeed(*%w[bundle info --path mwrap], env: environment).out)
    succeed(*%w[bin/rails solid_cache:install solid_queue:install solid_cable:install], env: environment)
    FILES.each { |name, text| write(name, text) }
    write("config/database.yml", File.read("#{folder}/config/database.yml").gsub(%r{# (database: )path/to/\w+/}, '\1'))
    succeed(*%w[bin/rails db:prepare], env: environment)
  end

  def requesting(uri)
    done = false
    client = Thread.new { Net::HTTP.get_response(uri).value || sleep(0.05) until done }
    sleep 10 # The first requests load code.
    yield
  ensure
    done = true
    client&.join
  end

  def findings(pid)
    result = run_program(*%W[bundle exec mwrap diagnose #{pid} --format json], env: tracked)
    assert_equal 1, result.status.exitstatus, result.to_s
    JSON.parse(result.out).fetch("findings").map do |finding|
      [finding["kind"], finding["tag"], finding["location"]&.delete_prefix("#{folder}/")]
    end
  end
end
