AllCops:
  TargetRubyVersion: 3.1
  NewCops: enable
  SuggestExtensions: false
  Exclude: ["tmp/**/*"]

Style/StringLiterals:
  EnforcedStyle: double_quotes
Style/StringLiteralsInInterpolation:
  EnforcedStyle: double_quotes
Style/FormatStringToken:
  EnforcedStyle: unannotated

# mkmf is configured through globals.
Style/GlobalVars:
  Exclude: ["ext/**/*.rb"]

# A command's USAGE describes it, and a namespace that spans files is described in one of them.
Style/Documentation:
  Exclude: ["lib/mwrap/cli/*", "test/**/*"]
  AllowedConstants: [Rack, Text]

Layout/LeadingCommentSpace:
  AllowRBSInlineAnnotation: true
Style/NumberedParameters:
  Exclude: ["test/**/*"]

Naming/MethodParameterName:
  AllowedNames: [at, by, gc, id, io, to]

Metrics/AbcSize:
  Max: 25
  Exclude: ["test/**/*"]
Metrics/MethodLength:
  Max: 15
  CountAsOne: [array, hash, heredoc]
# A class holds one whole job, however long that is. Files stay under about 400 lines.
Metrics/ClassLength:
  Max: 300
  CountAsOne: [array, hash, heredoc]
