# frozen_string_literal: true

require "socket"
require "timeout"

# Keeps a Ruby running under the launcher, and talks to its control socket.
module Listening
  private

  # Yields the pid, and a pipe to the program's input and output, once the program has printed a line.
  def listening(source, *options, env: {}, wrapper: [])
    write("app.rb", "$stdout.sync = true\n#{source}")
    env = Children::ENVIRONMENT.merge("MWRAP" => "sockets:#{folder}", **env)
    command = [*wrapper, *Children::LAUNCHER, *options, Children::RUBY, "-rfiddle", "app.rb"]
    IO.popen(env, command, "r+", chdir: folder, unsetenv_others: true, pgroup: true, err: "#{folder}/err") do |pipe|
      Timeout.timeout(Children::SECONDS_BEFORE_HUNG) { yield pipe.pid, pipe, pipe.gets }
    ensure
      Process.kill(:KILL, -pipe.pid)
    end
  end

  def socket_files(pid = "*") = Dir.glob("#{folder}/mwrap-#{Process.euid}/#{pid}-*.sock")
  def connect(pid) = UNIXSocket.new(socket_files(pid).fetch(0))

  # The answer's first line, and its body.
  def ask(pid, request)
    socket = connect(pid)
    socket.write("#{request}\n")
    socket.read.b.split("\n", 2)
  ensure
    socket&.close
  end

  def facts(pid, request = "status") = ask(pid, request).last.split("\0", -1)[0..-2].each_slice(2).to_h
end
