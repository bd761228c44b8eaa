# Storm's word count. Without the seal, the counts differ from run to run.
components:
  Splitter: {annotation: {from: tweets, to: words, label: CR}}
  Count: {Rep: false, annotation: {from: words, to: counts, label: OW, subscript: [word, batch]}}
streams:
  - {to: Splitter.tweets, seal: [batch]}
  - {from: Splitter.words, to: Count.words}
