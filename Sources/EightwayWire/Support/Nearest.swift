extension String {
  /// The choice that this is most likely a misspelling of, if any is near enough.
  package func nearest(in choices: [String]) -> String? {
    let typed = Array(lowercased().prefix(64))
    let scored = choices.map { choice -> (choice: String, distance: Int) in
      let isPart = typed.count > 2 && (choice.contains(typed) || typed.contains(choice))
      return (choice, Swift.min(editDistance(typed, Array(choice)), isPart ? 2 : .max))
    }
    let best = scored.min { $0.distance < $1.distance }
    return best.flatMap { $0.distance <= Swift.max(2, $0.choice.count / 2) ? $0.choice : nil }
  }
}

private func editDistance(_ from: [Character], _ to: [Character]) -> Int {
  var row = Array(0...to.count)
  for (index, character) in from.enumerated() {
    var next = [index + 1]
    for column in to.indices {
      let swap = row[column] + (character == to[column] ? 0 : 1)
      next.append(min(swap, row[column + 1] + 1, next[column] + 1))
    }
    row = next
  }
  return row[to.count]
}
