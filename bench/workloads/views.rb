# frozen_string_literal: true

require "erb"
require_relative "../repeat"

Product = Struct.new(:id, :name, :description, :cents, :tags)

# A page as Rails would render it: a layout, a partial for each record, and helpers that build and escape tags.
class View
  include ERB::Util

  ERB.new(<<~HTML).def_method(self, "layout(title)")
    <!DOCTYPE html>
    <html><head><title><%= h(title) %></title></head><body>
      <nav><% %w[Home Products Basket Account].each do |name| %><%= link_to(name, "/\#{name.downcase}") %><% end %></nav>
      <main><%= yield %></main>
    </body></html>
  HTML
  ERB.new(<<~HTML).def_method(self, "index(products)")
    <h1><%= products.size %> products</h1>
    <% products.each do |product| %><%= card(product) %><% end %>
  HTML
  ERB.new(<<~HTML).def_method(self, "card(product)")
    <article id="product-<%= product.id %>">
      <h2><%= link_to(product.name, "/products/\#{product.id}") %></h2>
      <p><%= h(product.description) %></p>
      <%= tag(:span, format("$%.2f", product.cents / 100.0), class: "price") %>
      <ul><% product.tags.each do |name| %><li><%= link_to(name, "/tags?q=\#{u(name)}") %></li><% end %></ul>
    </article>
  HTML

  def page(products) = layout("Products & offers") { index(products) }

  private

  def link_to(text, path) = tag(:a, text, href: path, class: "link")

  def tag(name, text, **attributes)
    "<#{name} #{attributes.map { |key, value| %(#{key}="#{h(value)}") }.join(" ")}>#{h(text)}</#{name}>"
  end
end

products = Array.new(200) do |n|
  Product.new(n, "Product <#{n}>", "It's \"the best\" of its kind & cheap. " * (1 + (n % 8)), 199 + (n * 50),
              ["new", "on sale", "shelf #{n % 9}"])
end
Bench.repeat(2_200) { |n| View.new.page(products[n % 170, 30]) }
