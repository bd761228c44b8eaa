# Replicated reports on ads with few clicks, behind replicated caches.
components:
  Report:
    Rep: true
    annotation:
      - {from: click, to: response, label: CW}
      - {from: request, to: response, label: OR, subscript: [id]}
  Cache:
    Rep: true
    annotation:
      - {from: request, to: response, label: CR}
      - {from: response, to: response, label: CW}
      - {from: request, to: request, label: CR}
streams:
  - {to: Report.click, seal: [campaign], producers: 3}
  - {from: Cache.request, to: Report.request}
  - {from: Report.response, to: Cache.response}
  - {from: Cache.response, to: Cache.response}
  - {from: Cache.response}
