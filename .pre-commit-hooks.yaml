- id: flowlaw-diff
  name: flowlaw diff
  description: Checks that each job which a commit changes keeps its result.
  entry: flowlaw diff HEAD
  language: python
  pass_filenames: false
  require_serial: true
  files: \.(py|sql|ipynb)$
