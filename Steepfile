# frozen_string_literal: true

target :lib do
  signature "sig"
  check "lib"
  library "digest", "etc", "fileutils", "json", "open3", "optparse", "zlib", "io-console", "monitor", "objspace",
          "tmpdir", "socket", "tempfile", "did_you_mean"
  configure_code_diagnostics(Steep::Diagnostic::Ruby.strict)
end
