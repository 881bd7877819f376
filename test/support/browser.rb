# frozen_string_literal: true

require "json"
require "timeout"

# One headless Chromium for all tests. Ferrum is not in the bundle, so this file also runs as a
# child Ruby that has it, and takes each call as a line of JSON.
class Browser
  LOCK = Mutex.new
  SECONDS_BEFORE_HUNG = 120

  def self.use(ruby, env)
    LOCK.synchronize do
      @browser ||= new(ruby, env).tap { |browser| Minitest.after_run { browser.close } }
      yield @browser.tap(&:forget)
    end
  end

  def initialize(ruby, env)
    @child = IO.popen([env, ruby, __FILE__, { unsetenv_others: true }], "r+", encoding: "UTF-8")
  end

  def close = @child.close

  %i[forget visit resize prefer evaluate click hover type press screenshot problems].each do |name|
    define_method(name) do |*arguments|
      @child.puts(JSON.generate([name, *arguments]))
      line = Timeout.timeout(SECONDS_BEFORE_HUNG) { @child.gets } or raise "the browser ended; see its errors above"
      value, error = JSON.parse(line)
      error ? raise(error) : value
    end
  end

  def texts(selector) = evaluate("[...document.querySelectorAll(#{selector.to_json})].map(node => node.textContent)")
  def text(selector) = texts(selector).first
  def visible?(selector) = evaluate("document.querySelector(#{selector.to_json}).getClientRects().length > 0")

  # The child's side. Input goes through the real mouse and keyboard.
  class Driver
    FLAGS = %w[headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update
               disable-sync disable-dev-shm-usage].freeze
    WINDOW = [1280, 900].freeze

    def initialize
      path = ENV.fetch("PATH").split(":").map { |folder| "#{folder}/chromium" }.find { |file| File.executable?(file) }
      abort "These tests need chromium on PATH (Debian: chromium)." unless path
      flags = [*FLAGS, *("no-sandbox" if Process.euid.zero?)].to_h { |flag| [flag, nil] }
      @chromium = Ferrum::Browser.new(browser_path: path, browser_options: flags, ignore_default_browser_options: true,
                                      window_size: WINDOW, timeout: 60, process_timeout: 60)
    end

    # A new context has no storage and no preferences, as a private window has none.
    def forget
      @context&.dispose
      @context = @chromium.contexts.create
      @page = @context.create_page
      watch
      nil
    end

    def serve
      $stdout.sync = true
      $stdin.each_line do |line|
        puts JSON.generate([public_send(*JSON.parse(line))])
      rescue StandardError => e
        puts JSON.generate([nil, e.full_message])
      end
    ensure
      @chromium.quit
    end

    def visit(path)
      resize(*WINDOW)
      @problems = []
      @page.go_to(@url = path.start_with?("http://") ? path : "file://#{path}")
      settle
    end

    # The size lasts until the next visit.
    def resize(width, height)
      @page.command("Emulation.setDeviceMetricsOverride", width: width, height: height, deviceScaleFactor: 1,
                                                          mobile: false)
      settle
    end

    def prefer(scheme)
      @page.command("Emulation.setEmulatedMedia", features: [{ name: "prefers-color-scheme", value: scheme }])
      settle
    end

    def evaluate(script) = @page.evaluate(script)
    def screenshot(path) = @page.screenshot(path: path, full: true)

    # `across` is a share of the element's width, and `down` is in pixels.
    def hover(selector, across = 0.5, down = 10)
      evaluate("document.querySelector(#{selector.to_json}).scrollIntoView({ block: 'center' })")
      box = evaluate("document.querySelector(#{selector.to_json}).getBoundingClientRect().toJSON()")
      @page.mouse.move(x: @x = box["x"] + (box["width"] * across), y: @y = box["y"] + down)
      settle
    end

    def click(...)
      hover(...)
      %w[mousePressed mouseReleased].each do |type|
        @page.command("Input.dispatchMouseEvent", type: type, x: @x, y: @y, button: "left", clickCount: 1)
      end
      settle
    end

    def type(selector, text)
      evaluate("(input => { input.focus(); input.select() })(document.querySelector(#{selector.to_json}))")
      press("backspace")
      @page.command("Input.insertText", text: text)
      settle
    end

    def press(*keys) = keys.each { |key| @page.keyboard.type(key.to_sym) } && settle

    # Since the visit or the last call: exceptions, console messages, refusals by the policy, and requests.
    def problems = settle || @problems.slice!(0..)

    private

    def watch
      @problems = []
      @page.command("Log.enable")
      %w[Runtime.exceptionThrown Runtime.consoleAPICalled Log.entryAdded Network.requestWillBeSent].each do |event|
        @page.on(event) { |details| @problems << [event, details] unless details.dig("request", "url") == @url.to_s }
      end
    end

    # Scroll and media events come with the next frame, and one may already be under way.
    def settle
      @page.evaluate_async("requestAnimationFrame(() => requestAnimationFrame(() => arguments[0]()))", 60)
      nil
    end
  end
end

if $PROGRAM_NAME == __FILE__
  require "ferrum"
  Browser::Driver.new.serve
end
