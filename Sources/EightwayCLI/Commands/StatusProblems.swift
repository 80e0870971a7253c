import EightwayRelay

extension Status {
  /// With no cure where the text has it.
  var problems: [(text: String, cure: String?)] {
    var list: [(text: String, cure: String?)] = []
    func add(_ texts: [String?], cure: String? = nil) {
      list += texts.compactMap { $0.map { ($0, cure) } }
    }
    add([draining ? "the relay is stopping" : nil])
    add([configProblem.map { "the last reload failed: \($0)" }], cure: "mend the file, and reload")
    add(
      [backbone?.problem.map { "no backbone: \($0)" }],
      cure: "check backbone.nats, its login and the way there")
    add(
      [store?.problem.map { "nothing is being kept, since the store has a fault: \($0)" }],
      cure: "make room on the disk, or replace it; the store then starts by itself")
    add(
      (store?.setAside ?? []).map { "a damaged store was moved to \($0)" },
      cure: "check the disk, and delete that copy")
    add((accessProblems ?? []) + (warnings ?? []))
    add(needsRestart.map { "the change to \($0) needs a restart" })
    add(
      dials.filter { !$0.linked }.map { "no link to \($0.address): \($0.problem ?? "dialling")" },
      cure: "see that that box is on and in reach, and has the same link key")
    for relay in relays {
      add(
        relay.notShared.map { "\($0.key) is not shared with \(relay.name): \($0.value)" }.sorted(),
        cure: "give the service the same settings on both")
      add(
        (relay.lacks ?? []).map {
          "\(relay.name) lacks \($0), a feature of this version: upgrade it"
        })
    }
    return list
  }
}
