# frozen_string_literal: true

# For a Gemfile. Unless MWRAP or the mwrap command asks for tracking, this file loads and defines nothing.
return if ENV.fetch("MWRAP", "").b.match?(/\A\s*(?:0|off|false|no)?\s*\z/i) && !ENV.key?("MWRAP_LAUNCH")

begin
  is_first = !defined?(Mwrap.tracking?)
  require_relative "../mwrap"
  require_relative "processes/auto_start"
  Mwrap::AutoStart.call(keep_summary: is_first)
  if defined?(Rails::Railtie)
    require_relative "railtie"
  else
    require_relative "active_job" if defined?(ActiveSupport.on_load)
    require_relative "sidekiq"
    Mwrap::Sidekiq.install
  end
rescue StandardError, ScriptError => e
  require_relative "support/terminal"
  Mwrap::Terminal.say(e.is_a?(ScriptError) ? "tracking is off: #{e.message}" : e.message)
end
