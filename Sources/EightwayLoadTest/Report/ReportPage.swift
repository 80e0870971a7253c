extension Report {
  /// One file, with no script and nothing from elsewhere.
  package var html: String {
    let rows = summary.map { "<tr><th>\($0.0)<td>\($0.1.escaped)" }.joined(separator: "\n")
    let end = timeline.last?.seconds ?? 1
    let times = (0...4).map { "\((end * Double($0) / 4).plain) s" }
    func overTime(_ value: (Sample) -> Double) -> [(x: Double, y: Double)] {
      timeline.map { ($0.seconds / end, value($0)) }
    }
    let plots = [
      plot("Deliveries a second", times, \.plain, [overTime(\.deliveriesPerSecond)]),
      plot(
        "Latency over time: <b class=s0>p50</b> and <b class=s1>p99</b>", times, \.asTime,
        [overTime(\.p50Us), overTime(\.p99Us)]),
      plot(
        "Latency by percentile", ["0", "90%", "99%", "99.9%", "99.99%"], \.asTime,
        [curve.enumerated().map { (Double($0.offset) / Double(curve.count - 1), $0.element.us) }]),
    ]
    return """
      <!doctype html>
      <html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
      <link rel="icon" href="data:,"><title>Eightway load test</title>
      <style>
      :root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif; }
      body { max-width: 760px; margin: 24px auto; padding: 0 16px; }
      h2 { margin: 28px 0 4px; font-size: 16px; }
      th { padding-right: 20px; text-align: left; vertical-align: top; }
      .passed { color: #1f9450; } .failed { color: #d9453f; } .s0 { color: #2f7df6; } .s1 { color: #d27d00; }
      text { fill: gray; font-size: 12px; } line { stroke: #8884; }
      polyline { fill: none; stroke: currentColor; stroke-width: 2; stroke-linejoin: round; }
      </style>
      <h1>Eightway load test</h1>
      <p class="\(problems.isEmpty ? "passed" : "failed")"><b>\(verdict.escaped)</b></p>
      \(caveat.map { "<p>\($0)</p>" } ?? "")
      <table>\(rows)</table>
      \(plots.joined(separator: "\n"))
      <p>Latency runs from when a send was due, so time spent waiting to send counts.</p>

      """
  }
}

/// `x` runs from 0 to 1, under five evenly spaced `labels`.
private func plot(
  _ title: String, _ labels: [String], _ format: (Double) -> String,
  _ series: [[(x: Double, y: Double)]]
) -> String {
  let highest = series.joined().map(\.y).max() ?? 0
  let steps = sequence(first: 1.0) { $0 * 10 }.prefix(15).flatMap { (ten: Double) -> [Double] in
    [ten, 2 * ten, 5 * ten]
  }
  let step = steps.first { 4 * $0 >= highest } ?? 1
  let grid = (0...4).map { mark in
    let y = 170 - 40 * mark
    return #"<line x1="80" x2="730" y1="\#(y)" y2="\#(y)"/>"#
      + #"<text x="72" y="\#(y + 4)" text-anchor="end">\#(format(step * Double(mark)))</text>"#
      + #"<text x="\#(80 + 650 * mark / 4)" y="190" text-anchor="middle">\#(labels[mark])</text>"#
  }
  let lines = series.enumerated().map { index, points in
    let path = points.map { "\(Int(80 + 650 * $0.x)),\(Int(170 - 40 * $0.y / step))" }
    return #"<polyline class="s\#(index)" points="\#(path.joined(separator: " "))"/>"#
  }
  return
    #"<h2>\#(title)</h2><svg viewBox="0 0 760 196" role="img">\#((grid + lines).joined())</svg>"#
}

extension String {
  fileprivate var escaped: String {
    unicodeScalars.map { "&<>\"".unicodeScalars.contains($0) ? "&#\($0.value);" : String($0) }
      .joined()
  }
}
