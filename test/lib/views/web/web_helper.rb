# frozen_string_literal: true

require "test_helper"
require "support/cluster"

# Asking the web app, in a child or over HTTP.
module WebHelper
  include Cluster

  MOUNT = %(require "mwrap_rack"; map("/ops/mwrap") { run MwrapRack.new }; ENV["TMPDIR"] = Dir.pwd)
  PRELUDE = <<~RUBY
    require "mwrap_rack"
    ENV["TMPDIR"] = Dir.pwd
    def ask(target, app = MwrapRack.new, **env)
      path, query = target.split("?", 2)
      status, headers, body = app.call({ "REQUEST_METHOD" => "GET", "PATH_INFO" => path, "QUERY_STRING" => query }
                                       .merge(env))
      [status, body.join, headers]
    end
    def growth(query = "", app = MwrapRack.new) = JSON.parse(ask("/growth?format=json&\#{query}", app)[1])
  RUBY

  private

  def observe_web(source, **options) = observe(PRELUDE + source, **options)
  def docs(language) = File.read("#{Children::ROOT}/docs/web.md").scan(/^```#{language}\n(.*?)^```/m).flatten

  def fetch(url, headers = {})
    uri = URI(url)
    Net::HTTP.start(uri.host, uri.port, nil) { |http| http.get(uri.request_uri, headers) }
  end

  # Always for one pid: other tests' processes must not be made to collect garbage.
  def with_serve(pid, *flags, env: with_gem("puma", "6.6.1"))
    command = [*Children::LAUNCHER, "serve", "--port", "0", *flags, pid.to_s]
    with_server("serve", *command, env: env.merge("TMPDIR" => folder)) do
      yield await_log("serve", /Serving|mwrap: /)[%r{http://127\.0\.0\.1:\d+}] || flunk(await_log("serve", //))
    end
  end

  # The texts of a table's cells.
  def cells(html, id)
    html[%r{<section id="#{id}">.*?</section>}m].scan(%r{<tr><td.*?</tr>}m).map do |row|
      row.scan(%r{<td[^>]*>(.*?)</td>}m).flatten.map { |cell| cell.gsub(/<[^>]*>/, "") }
    end
  end

  def eventually(what)
    1200.times { (found = yield) ? (return found) : sleep(0.1) }
    flunk "#{what} never happened"
  end
end
