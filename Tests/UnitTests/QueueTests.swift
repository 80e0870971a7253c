import EightwayTestKit
import EightwayWire
import Testing

@Suite struct QueueTests {
  final class Token {}

  @Test(arguments: 1...10 as ClosedRange<UInt64>)
  func aQueueAndItsCopiesBehaveAsArraysDo(seed: UInt64) {
    var random = Seeded(seed)
    var pairs = [(queue: Queue<String>(), array: [String]())]
    for step in 0..<2000 {
      let (place, text) = (random.int(0...pairs.count - 1), "too long to be stored inline \(step)")
      switch random.int(0...99) {
      case 0: pairs.append(pairs[place])
      case 1..<10 where !pairs[place].array.isEmpty:
        let index = random.int(0...pairs[place].array.count - 1)
        pairs[place].queue[index] = text
        pairs[place].array[index] = text
      case 10..<50:
        #expect(pairs[place].queue.dequeue() == pairs[place].array.first)
        pairs[place].array = Array(pairs[place].array.dropFirst())
      default:
        pairs[place].queue.append(text)
        pairs[place].array.append(text)
      }
    }
    #expect(pairs.allSatisfy { $0.queue.elementsEqual($0.array) })
  }

  @Test func anElementLivesForAsLongAsSomeCopyHoldsIt() {
    var queue = Queue<Token>()
    for _ in 0..<9 { queue.append(Token()) }
    weak let first = queue[0]
    weak let last = queue[8]
    var copy = queue
    queue.dequeue()
    #expect(first != nil)
    copy.dequeue()
    #expect(first == nil && last != nil)
    (queue, copy) = (Queue(), Queue())
    #expect(last == nil)
  }
}
