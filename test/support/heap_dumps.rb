# frozen_string_literal: true

# Makes heap dumps, real and made-up, and runs `mwrap heap` on them.
module HeapDumps
  private

  def heap(*arguments, **options)
    JSON.parse(succeed(*Children::LAUNCHER, "heap", *arguments, "--format=json", **options).out)
  end

  # The script calls `dump(name)`, which uses Ruby's own ObjectSpace.dump_all.
  def run_dumping(source, name: "app.rb")
    write("dump.rb", <<~RUBY)
      require "objspace"
      def dump(name) = GC.start.then { File.open(name, "w") { |file| ObjectSpace.dump_all(output: file) } }
    RUBY
    write(name, source)
    succeed(Children::RUBY, "--disable=gems", "-r./dump.rb", name)
  end

  def address(number) = format("0x%x", number)

  def object_line(number, references = [], **fields)
    JSON.generate({ address: address(number), type: "OBJECT", references: references.map { address(_1) }, **fields })
  end

  def class_line(number, name) = object_line(number, type: "CLASS", name: name)
  def root_line(name, numbers) = JSON.generate({ type: "ROOT", root: name, references: numbers.map { address(_1) } })
  def write_dump(name, *lines) = write(name, "#{lines.join("\n")}\n")
  def row_for(result, class_name) = result["rows"].find { |row| row["class"] == class_name }
end
