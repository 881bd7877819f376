# frozen_string_literal: true

module Mwrap
  # A program on disk, and whether the loader will honour LD_PRELOAD for it.
  class Executable
    ELF_MAGIC = "\x7FELF".b.freeze
    ELF_64_BIT = 2
    INTERPRETER_SEGMENT = 3

    def self.find(program)
      folders = ENV.fetch("PATH", "").b.split(":")
      paths = program.include?("/") ? [program] : folders.map { |folder| File.join(folder, program.b) }
      path = paths.find { |candidate| File.file?(candidate) && File.executable?(candidate) }
      path && new(path)
    end

    def initialize(path)
      @path = path
    end

    # Why mwrap.so will not be loaded, or nil.
    def obstacle
      File.open(@path, "rb") do |file|
        header = file.read(64).to_s
        elf_obstacle(file, header) if header.bytesize == 64 && header.start_with?(ELF_MAGIC)
      end
    rescue SystemCallError, EOFError, RangeError
      nil
    end

    private

    def elf_obstacle(file, header)
      if header.getbyte(4) != ELF_64_BIT
        "#{@path} is a 32-bit program. Use a 64-bit build."
      elsif changes_identity?(file.stat)
        "#{@path} is setuid or setgid, so the loader ignores LD_PRELOAD. Run mwrap as the user that it becomes."
      elsif !dynamic?(file, header)
        "#{@path} is statically linked, so nothing can be preloaded into it. Use a dynamically linked build."
      end
    end

    def changes_identity?(stat)
      (stat.setuid? && stat.uid != Process.uid) || (stat.setgid? && stat.gid != Process.gid)
    end

    def dynamic?(file, header)
      offset, size, count = header.unpack("@32Q@54SS").map { |field| Integer(field.to_s) }
      count.to_i.times.any? { |n| file.pread(4, offset.to_i + (n * size.to_i)).unpack1("L") == INTERPRETER_SEGMENT }
    end
  end
end
