# frozen_string_literal: true

# What a small web application does for each request, without the server.
require "active_record"
require "erb"
require "nokogiri"
require "redcarpet"
require_relative "../repeat"

ActiveRecord::Base.establish_connection(adapter: "sqlite3", database: ":memory:")
ActiveRecord::Base.connection.create_table(:posts) do |table|
  table.string :title
  table.text :body
  table.integer :views, default: 0
end

class Post < ActiveRecord::Base; end

# The list of posts, as HTML.
class Page
  MARKDOWN = Redcarpet::Markdown.new(Redcarpet::Render::HTML)
  ERB.new(<<~HTML).def_method(self, "render(posts)")
    <html><body><% posts.each do |post| %>
      <article><h2><%= ERB::Util.h(post.title) %></h2><%= Page::MARKDOWN.render(post.body) %></article>
    <% end %></body></html>
  HTML
end

200.times do |n|
  Post.create!(title: "Post #{n} & more", body: "# Part #{n}\n\nSome *text* with a [link](/#{n}).\n\n- a\n- b\n\n" * 3)
end

Bench.repeat(750) do |n|
  posts = Post.where(id: (n % 190)..).order(:id).limit(10).to_a
  Nokogiri::HTML(Page.new.render(posts)).css("article a").each { |link| link["href"] }
  posts.first.update!(views: n)
end
