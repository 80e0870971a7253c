// An app that knows only Apple's API. Twelve peers invite each other at once, and each sends every
// other a message, a stream and a file.
import MultipeerConnectivity
import MultipeerConnectivity.MCPeerID

let payload = Data((0..<300_000).map { UInt8($0 % 251) })
let file = FileManager.default.temporaryDirectory.appendingPathComponent("dozen-\(UUID())")
try payload.write(to: file)
var arrivals = Set<String>()

func arrived(_ what: String, _ data: Data?, from peer: MCPeerID, in session: MCSession) {
  precondition(data == payload, "a \(what) was not whole")
  let key = "\(what) \(peer.displayName) \(session.myPeerID.displayName)"
  RunLoop.main.add(
    Timer(timeInterval: 0, repeats: false) { _ in precondition(arrivals.insert(key).inserted) },
    forMode: .default)
}

class Reader: NSObject, StreamDelegate {
  var data = Data()
  var done: ((Data) -> Void)?

  func stream(_ stream: Stream, handle event: Stream.Event) {
    var buffer = [UInt8](repeating: 0, count: 8192)
    if event == .hasBytesAvailable,
      let count = (stream as? InputStream)?.read(&buffer, maxLength: buffer.count)
    {
      data.append(buffer, count: count)
    } else if event == .endEncountered || event == .errorOccurred {
      stream.close()
      done?(data)
    }
  }
}

class Node: MCSession, MCSessionDelegate, MCNearbyServiceAdvertiserDelegate,
  MCNearbyServiceBrowserDelegate, @unchecked Sendable
{
  lazy var advertiser = MCNearbyServiceAdvertiser(
    peer: myPeerID, discoveryInfo: nil, serviceType: "dozen")
  lazy var browser = MCNearbyServiceBrowser(peer: myPeerID, serviceType: "dozen")
  var readers: [Reader] = []

  func start() {
    (delegate, advertiser.delegate, browser.delegate) = (self, self, self)
    advertiser.startAdvertisingPeer()
    browser.startBrowsingForPeers()
  }

  func browser(
    _ browser: MCNearbyServiceBrowser, foundPeer peer: MCPeerID,
    withDiscoveryInfo: [String: String]?
  ) {
    browser.invitePeer(peer, to: self, withContext: nil, timeout: 600)
  }

  func advertiser(
    _: MCNearbyServiceAdvertiser, didReceiveInvitationFromPeer: MCPeerID, withContext: Data?,
    invitationHandler: @escaping (Bool, MCSession?) -> Void
  ) {
    invitationHandler(true, self)
  }

  func session(_: MCSession, peer: MCPeerID, didChange state: MCSessionState) {
    precondition(state != .notConnected, "a peer was not connected")
    guard state == .connected else { return }
    try! send(payload, toPeers: [peer], with: .reliable)
    sendResource(at: file, withName: "file", toPeer: peer) { precondition($0 == nil) }
    let stream = try! startStream(withName: "stream", toPeer: peer)
    stream.open()
    precondition(stream.write(Array(payload), maxLength: payload.count) == payload.count)
    stream.close()
  }

  func session(_: MCSession, didReceive data: Data, fromPeer peer: MCPeerID) {
    arrived("message", data, from: peer, in: self)
  }

  func session(
    _: MCSession, didReceive stream: InputStream, withName: String, fromPeer peer: MCPeerID
  ) {
    let reader = Reader()
    reader.done = { arrived("stream", $0, from: peer, in: self) }
    readers.append(reader)
    stream.delegate = reader
    stream.schedule(in: .main, forMode: .default)
    stream.open()
  }

  func session(
    _: MCSession, didFinishReceivingResourceWithName: String, fromPeer peer: MCPeerID, at url: URL?,
    withError: Error?
  ) {
    arrived("file", url.flatMap { try? Data(contentsOf: $0) }, from: peer, in: self)
  }

  func session(
    _: MCSession, didStartReceivingResourceWithName: String, fromPeer: MCPeerID, with: Progress
  ) {}
  func browser(_: MCNearbyServiceBrowser, lostPeer: MCPeerID) {}
}

let nodes = (1...12).map { Node(peer: MCPeerID(displayName: "peer \($0)")) }
RunLoop.main.add(Timer(timeInterval: 0.1, repeats: true) { _ in }, forMode: .default)
for node in nodes { node.start() }
while arrivals.count < 12 * 11 * 3 { _ = RunLoop.main.run(mode: .default, before: Date() + 0.1) }
print(arrivals.count, "arrived")
