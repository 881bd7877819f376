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
  Exclude: ["ext/**/extconf.rb"]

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
Metrics/ClassLength:
  Max: 150
  CountAsOne: [array, hash, heredoc]
