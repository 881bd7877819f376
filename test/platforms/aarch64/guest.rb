# frozen_string_literal: true

require "shellwords"

# An emulated arm64 machine with no network. It has two disks: Debian, and a copy of this checkout.
class Aarch64Guest
  include Rake::FileUtilsExt

  WORK = File.expand_path("tmp/aarch64")
  CHECKOUT = "#{WORK}/checkout".freeze
  # Debian's Ruby is the guest's version too, and extconf.rb takes that from the Ruby that runs it.
  SYSTEM_RUBY = "/usr/bin/ruby"
  SECONDS_BEFORE_HUNG = 3600
  INIT = "mount -t devtmpfs dev /dev && mount /dev/nvme0n2 /mwrap && exec sh /mwrap/test/platforms/aarch64/init.sh"
  KERNEL_OPTIONS = %(root=/dev/nvme0n1 rw rootwait quiet panic=-1 mitigations=off init=/bin/sh -- -c "#{INIT}").freeze

  def initialize
    @folder = IO.popen(["#{__dir__}/install.sh"], &:read)
    raise "The aarch64 guest could not be made" unless Process.last_status.success?

    rm_rf CHECKOUT, verbose: false
    mkdir_p CHECKOUT, verbose: false
    cp_r %w[bin examples ext lib test README.md], CHECKOUT, verbose: false
    rm_f Dir.glob("#{CHECKOUT}/lib/**/*.so"), verbose: false
    cp_r "#{Gem::Specification.find_by_name("minitest").gem_dir}/lib", "#{CHECKOUT}/minitest", verbose: false
  end

  def compile(extensions, options)
    extensions.each do |name|
      build = "#{WORK}/#{name}"
      rm_rf build, verbose: false
      mkdir_p build, verbose: false
      run(SYSTEM_RUBY, "-r#{__dir__}/cross_config", File.expand_path("ext/#{name}/extconf.rb"), *options, chdir: build)
      run("make", "-s", chdir: build)
      cp "#{build}/#{name}.so", "#{CHECKOUT}/lib/mwrap", verbose: false
    end
  end

  # Raises if any test fails, and returns the names of those that passed.
  def test(files, options)
    arguments = [*files.map { |file| "-r./#{file}" }, "-e", "", "--", *options]
    File.write("#{CHECKOUT}/arguments", arguments.shelljoin)
    rm_f "#{WORK}/checkout.img", verbose: false
    run("mke2fs", "-q", "-t", "ext4", "-d", CHECKOUT, "#{WORK}/checkout.img", "1G")

    console = boot
    raise "The tests failed on aarch64" unless console.match?(/^The tests exited with 0\r?$/)

    console.scan(/#(test_\w+) = [\d.]+ s = \.\r?$/).flatten
  end

  private

  # Without Bundler's variables, which are for the Ruby that runs Rake.
  def run(*command, **options)
    environment = { "PATH" => "#{ENV.fetch("PATH")}:/usr/sbin", "GUEST_ROOT" => "#{@folder}/root",
                    **ENV.slice("MAKEFLAGS") }
    system(environment, *command, unsetenv_others: true, out: File::NULL, exception: true, **options)
  end

  # Shows what the guest prints until it is switched off, and returns that.
  def boot
    IO.popen(["timeout", "--foreground", SECONDS_BEFORE_HUNG.to_s, *emulator], "rb", in: File::NULL) do |console|
      console.each_line.map { |line| line.tap { $stdout.write(line) && $stdout.flush } }.join
    end
  end

  # The Neoverse N1 is the core of Graviton 2. There is one, because two that share a thread of the host take turns
  # of 100 ms, which is longer than a scan waits for a thread to stop. A test asks for a block of 4 GiB.
  def emulator
    disks = ["#{@folder}/root.img", "#{WORK}/checkout.img"].each_with_index.flat_map do |image, index|
      ["-drive", "file=#{image.gsub(",", ",,")},format=raw,if=none,snapshot=on,id=disk#{index}",
       "-device", "nvme-ns,drive=disk#{index}"]
    end
    %w[qemu-system-aarch64 -nodefaults -nic none -display none -serial stdio -no-reboot -machine virt
       -cpu neoverse-n1 -smp 1 -accel tcg -m 6G -device nvme,serial=mwrap] +
      [*disks, "-kernel", "#{@folder}/kernel", "-append", KERNEL_OPTIONS]
  end
end
