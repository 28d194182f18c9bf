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
