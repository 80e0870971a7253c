// Each peer is a bird with a number and a stage, and grows on Return. Whenever another bird
// connects, its info is already there.   swift run EightwayNest NUMBER
import EightwayClient
import Foundation

let stages = ["egg", "chick", "hen"]
let number = CommandLine.arguments.dropFirst().first ?? "1"
let bird = Peer(name: "bird", info: ["number": number, "stage": stages[0]])
let nest = try await bird.join("nest")

Thread.detachNewThread { [bird, number, stages] in
  for stage in stages.dropFirst() where readLine() != nil {
    try? bird.setInfo(["number": number, "stage": stage])
  }
}

for try await event in nest.events {
  switch event {
  case .joined, .changed, .left:
    // Info is another peer's text, so only what is expected is shown.
    let birds = nest.roster.compactMap { other -> (number: Int, stage: String)? in
      guard let number = Int(other.info["number"] ?? ""),
        let stage = stages.first(where: { $0 == other.info["stage"] })
      else { return nil }
      return (number, stage)
    }
    let list = birds.sorted(by: <).map { "\($0.number) \($0.stage)" }.joined(separator: ", ")
    FileHandle.standardOutput.write(Data("nest: \(list)\n".utf8))
  default:
    break
  }
}
