import CEightwaySSL
import EightwayPlatform
import EightwayTestKit
import Foundation

// Runs seeds of the simulation on every core, and exits with 1 if any breaks a promise.
//   SEEDS=300 FIRST_SEED=1 SHAPE=linked STOP=1 EightwaySimulator
// With STOP it ends at the first failure, and with TRACE it prints what happens.
// With CLIENT=python or CLIENT=javascript, about half of the peers run that client.

/// A run that never reaches one of these has stopped testing something.
let wanted = [
  "message", "gap", "undelivered", "moved", "unseated", "left timeout", "left replaced",
  "left refused", "left moved", "reload", "crowd", "datagram", "refused bad_key",
  "invitation accepted", "invitation declined", "invitation timeout", "invitation full",
  "stream as planned", "stream failed", "file as planned", "file failed", "unwanted as planned",
  "transfer unsupported", "kept", "state", "removal", "history gap", "not kept", "stranded",
  "share done", "share not_kept", "fetched", "disk replaced", "forbidden", "forbidden at once",
  "left kicked", "left banned", "left expired", "ban forbidden", "unban done", "move done",
  "ends banned", "ends muted",
]

func setting(_ name: String, default value: UInt64) -> UInt64 {
  guard let text = System.environment(name) else { return value }
  guard let number = UInt64(text) else { fatalError("\(name) is \(text), which is not a number") }
  return number
}

@Sendable func sha256(_ bytes: [UInt8]) -> [UInt8] {
  var digest = [UInt8](repeating: 0, count: 32)
  EVP_Digest(bytes, bytes.count, &digest, nil, EVP_sha256(), nil)
  return digest
}

let (first, count) = (setting("FIRST_SEED", default: 1), setting("SEEDS", default: 300))
let shapes = Simulation.Shape.allCases.filter { System.environment("SHAPE") ?? "\($0)" == "\($0)" }
let isTraced = System.environment("TRACE") != nil
let drivers = System.environment("CLIENT").map { name in
  guard let language = Language(rawValue: name) else {
    fatalError("CLIENT is \(name), which is neither python nor javascript")
  }
  return DriverPool(language)
}
let totals = Locked((failed: 0, tally: [String: Int]()))

for shape in shapes {
  let start = ContinuousClock.now
  DispatchQueue.concurrentPerform(iterations: Int(count)) {
    [first, totals, isTraced, drivers] offset in
    let seed = first + UInt64(offset)
    // So that the report of a trap names it.
    Thread.current.name = "seed \(seed)"
    let driver = drivers?.take()
    let outcome = Simulation.run(
      seed: seed, shape: shape, guest: driver.map(GuestCore.factory), sha256: sha256,
      tracer: isTraced ? { print($0) } : nil)
    if let driver { drivers?.giveBack(driver) }
    totals.withLock { totals in
      totals.tally.merge(outcome.tally, uniquingKeysWith: +)
      guard !outcome.failures.isEmpty else { return }
      totals.failed += 1
      print("FIRST_SEED=\(seed) SHAPE=\(shape) failed: \(outcome.failures.prefix(3))")
      guard System.environment("STOP") != nil else { return }
      // `exit` would clean OpenSSL up under the threads that still use it.
      fflush(nil)
      _exit(1)
    }
  }
  print("\(shape): \(count) seeds in \((ContinuousClock.now - start).components.seconds) s")
}

let (failed, tally) = totals.withLock { $0 }
print(tally.sorted { $0.key < $1.key }.map { "\($0.value) \($0.key)" }.joined(separator: ", "))
let unreached = count >= 300 && shapes.count > 1 ? wanted.filter { tally[$0] == nil } : []
if !unreached.isEmpty { print("No run reached: \(unreached)") }
print("\(Int(count) * shapes.count - failed) passed, \(failed) failed")
exit(failed == 0 && unreached.isEmpty && !shapes.isEmpty ? 0 : 1)
