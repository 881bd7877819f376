# frozen_string_literal: true

require_relative "browser"

# Opening pages in the shared browser, and checking what a reader can see of them.
module Browsing
  PHONE = [390, 844].freeze

  # The characters of an element that no box and no edge of the window hides. "…" stands for each run of the others.
  SEEN = <<~JS.chomp
    (root => {
      const shown = (node, box) => {
        for (let outer = node.parentElement; outer; outer = outer.parentElement) {
          const clip = outer.getBoundingClientRect();
          const clips = getComputedStyle(outer).overflowX !== "visible";
          if (clips && (box.left < clip.left - 1 || box.right > clip.right + 1)) return false;
        }
        return box.width > 0 && box.left >= 0 && box.right <= document.documentElement.clientWidth;
      };
      const [walker, range] = [document.createTreeWalker(root, NodeFilter.SHOW_TEXT), new Range()];
      let text = "";
      for (let node, top; (node = walker.nextNode());) {
        for (let at = 0; at < node.length; at++) {
          range.setStart(node, at);
          range.setEnd(node, at + 1);
          const box = range.getBoundingClientRect();
          if (box.top > top + box.height / 2) text += "\\n";
          top = box.top;
          text += shown(node, box) ? node.data[at] : "…";
        }
      }
      return text.replace(/…+/g, "…");
    })
  JS

  private

  def browse_at(address)
    Browser.use(Children::RUBY, Children::ENVIRONMENT.merge(with_gem("ferrum", "0.17.1"))) do |page|
      page.visit(address)
      yield page
      assert_empty page.problems
    end
  end

  # As `texts`, but with "…" for what is cut off, and with a newline where the text wraps.
  def seen(page, selector) = page.evaluate("[...document.querySelectorAll(#{selector.to_json})].map(#{SEEN})")

  def attributes(page, selector, name)
    page.evaluate("[...document.querySelectorAll(#{selector.to_json})].map(node => node.getAttribute(#{name.to_json}))")
  end

  def theme(page) = attributes(page, "html", "data-theme").first

  def assert_readable(page, *selectors)
    selectors.each do |selector|
      refute_empty page.texts(selector), selector
      assert_equal page.texts(selector), seen(page, selector), selector
    end
    assert_empty page.evaluate(<<~JS.chomp), "these scroll sideways"
      [...document.querySelectorAll("html, .wide, #processes")].filter(node => node.scrollWidth > node.clientWidth)
        .map(node => node.outerHTML.slice(0, 200))
    JS
  end
end
