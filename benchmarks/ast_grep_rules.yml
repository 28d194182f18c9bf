id: add-class
language: cpp
rule:
  regex: '^\w+_CLASS_NAME\('
  any: [{kind: type_descriptor}, {kind: call_expression}]
  pattern: $NAME
  inside: {kind: template_argument_list}
fix: class $NAME
---
id: drop-declaration
language: cpp
rule:
  kind: declaration
  regex: '^class \w+_CLASS_NAME\('
fix: ''
---
id: add-constexpr
language: cpp
rule:
  kind: type_qualifier
  precedes: {kind: type_identifier, regex: '^BuildKernelCreateInfoFn$'}
fix: constexpr
