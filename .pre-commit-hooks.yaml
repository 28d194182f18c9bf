- id: kregmod
  name: kregmod
  description: Migrates old-style kernel registrations.
  entry: kregmod apply
  language: python
  files: \.(cc|cpp|cxx|cu|mm|h|hh|hpp|hxx|cuh|inc|inl|py)$
  require_serial: true
- id: kregmod-check
  name: kregmod check
  description: Fails on old-style kernel registrations, and changes nothing.
  entry: kregmod check
  language: python
  files: \.(cc|cpp|cxx|cu|mm|h|hh|hpp|hxx|cuh|inc|inl|py)$
  require_serial: true
- id: kregmod-audit
  name: kregmod audit
  description: Fails on registration mistakes that are new since a revision, and changes nothing.
  entry: kregmod audit --staged
  args: [--base, HEAD]
  language: python
  pass_filenames: false
  always_run: true
