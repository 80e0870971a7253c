import EightwayWire

/// This relay's links, the routes over them, and the forwarding of packets.
final class Network {
  private let context: Context
  private var links: [Link] = []
  private var routes: Routes
  /// Of two links to one neighbour, as when each dials the other, the cheaper or else the older.
  private var linkTo: [RelayRunID: Link] = [:]
  /// Used only for relays that no route reaches.
  private(set) var leafTo: [RelayRunID: Link] = [:]
  private var closedCosts = BoundedMap<RelayRunID, (cost: Int, end: Instant)>(
    capacity: Limits.links)
  private var hasChanged = false
  /// Where this relay listens, for its neighbours to send their peers to.
  var port = Limits.defaultPort

  init(own: LinkState, context: Context) {
    self.context = context
    routes = Routes(own: own)
  }

  /// This relay's, and then those in reach.
  var states: [LinkState] {
    var own = routes.own
    (own.neighbours, own.costs) = (Set(own.neighbours).union(leafTo.keys).sorted(), nil)
    return [own] + reachable
  }

  private var reachable: [LinkState] {
    let leaves = leafTo.values.compactMap(\.leafState).filter { routes.nextHop[$0.runID] == nil }
    return routes.reachable + leaves.sorted { $0.runID < $1.runID }
  }

  /// Those that are used, one for each neighbour and kind.
  var activeLinks: [Link] {
    links.filter { link in
      link.neighbour.map { (link.connection.isLeaf ? leafTo : linkTo)[$0.runID] === link } == true
    }
  }

  var hasDirectLinks: Bool { !linkTo.isEmpty }

  var needsUpdate: Bool { routes.isStale || hasChanged }

  func setID(_ id: NodeID) { routes.setID(id) }

  func nextHop(to runID: RelayRunID) -> RelayRunID? { routes.nextHop[runID] }

  /// Where a neighbour listens, as this relay reaches it.
  func address(of runID: RelayRunID) -> String? {
    guard let link = linkTo[runID], let port = link.neighbour?.port else { return nil }
    return "\(link.connection.host):\(port)"
  }

  /// For a connection on which both ends have proved the link key.
  func open(_ connection: Connection, key: SharedKey) -> Link {
    let link = Link(on: connection, key: key, context: context)
    connection.keepQueueShort()
    links.append(link)
    link.write(.identify(runID: routes.own.runID, name: routes.own.name, port: port))
    return link
  }

  func closed(_ link: Link, because failure: Failure) {
    link.close()
    links.removeAll { $0 === link }
    guard let neighbour = link.neighbour else { return }
    if !link.connection.isLeaf {
      closedCosts.insert((link.meter.cost, context.now), for: neighbour.runID)
    }
    relink()
    if (link.connection.isLeaf ? leafTo : linkTo)[neighbour.runID] == nil {
      context.notices.append(.unlinked(neighbour.name, failure))
    }
  }

  /// Takes the frames that are about links themselves.
  func handle(_ frame: LinkFrame, on link: Link) throws(Failure) {
    switch frame {
    case .identify(let runID, let name, let port) where link.neighbour == nil:
      guard runID != routes.own.runID else { throw .ownRelay }
      let (sameKind, most) =
        link.connection.isLeaf ? (leafTo, Limits.leafLinks) : (linkTo, Limits.links)
      guard links.count <= 2 * (Limits.links + Limits.leafLinks),
        sameKind[runID] != nil || sameKind.count < most
      else {
        throw Failure(.busy, "the relay has reached its limit of \(most) links")
      }
      if sameKind[runID] == nil {
        context.notices.append(.linked(name, address: link.connection.address))
      }
      for older in links
      where older.neighbour?.runID == runID && older.connection.isLeaf == link.connection.isLeaf {
        mark(older)
        older.owedEcho = older.meter.lastNumber
      }
      link.neighbour = (runID, name, port)
      context.linkChanges += 1
      if !link.connection.isLeaf, let (cost, end) = closedCosts.remove(runID) {
        link.meter.inherit(cost: cost, since: end)
      }
      mark(link)
      relink()
    case .mark(let number, _):
      link.write(.echo(number))
    case .echo(let number):
      var isChanged = link.meter.echoed(number, at: context.now) && !link.connection.isLeaf
      if let trip = link.meter.roundTrip { link.connection.roundTrip = min(trip, Limits.roundTrip) }
      if let owed = link.owedEcho, number >= owed { (link.owedEcho, isChanged) = (nil, true) }
      if isChanged { relink() }
    case .state(let state) where link.connection.isLeaf && link.neighbour?.runID == state.runID:
      (link.leafState, hasChanged) = (state, true)
    case .state(let state) where link.neighbour != nil && !link.connection.isLeaf:
      routes.learn(state, now: context.now)
    case .ping:
      break
    default:
      throw .violation("a frame is out of place on a link")
    }
  }

  /// Called with each heartbeat.
  func measure(_ link: Link) {
    let seconds = link.connection.isLeaf ? 5 : competes(link) ? 1 : 2
    if link.meter.isMarkDue(every: .seconds(seconds), at: context.now) { mark(link) }
  }

  /// Returns the relays that are in reach, if any link or state has changed.
  func updateRoutes() -> [LinkState]? {
    guard needsUpdate else { return nil }
    hasChanged = false
    routes.recompute(now: context.now)
    for link in links { link.tell(routes) }
    return reachable
  }

  func send(_ packet: Packet, to runID: RelayRunID) {
    var packet = packet
    (packet.from, packet.to) = (routes.own.runID, runID)
    route(packet)
  }

  /// For a packet between two other relays.
  func forward(_ packet: Packet, from link: Link) {
    guard packet.hopsLeft > 0, !link.connection.isLeaf else {
      return context.drop(1, because: .packetUnroutable)
    }
    var packet = packet
    packet.hopsLeft -= 1
    route(packet)
  }

  private func route(_ packet: Packet) {
    guard let link = routes.nextHop[packet.to].flatMap({ linkTo[$0] }) ?? leafTo[packet.to] else {
      return context.drop(1, because: .packetUnroutable)
    }
    link.send(packet)
  }

  func mark(_ link: Link) {
    link.write(link.meter.mark(competes: competes(link), at: context.now))
  }

  /// Whether there may be another way to its neighbour.
  private func competes(_ link: Link) -> Bool {
    guard !link.connection.isLeaf, let runID = link.neighbour?.runID else { return false }
    return linkTo.count > 1 && routes.neighbourCount(of: runID) > 1
      || links.contains { $0 !== link && !$0.connection.isLeaf && $0.neighbour?.runID == runID }
  }

  private func relink() {
    (linkTo, leafTo, hasChanged) = ([:], [:], true)
    func rank(_ link: Link) -> (Int, Int) { (link.owedEcho == nil ? 0 : 1, link.meter.cost) }
    for link in links.sorted(by: { rank($0) < rank($1) }).reversed() {
      guard let runID = link.neighbour?.runID else { continue }
      if link.connection.isLeaf { leafTo[runID] = link } else { linkTo[runID] = link }
    }
    routes.setLinks(linkTo.mapValues(\.meter.cost))
  }
}

extension Failure {
  package static let ownRelay = Failure(.invalid, "that is this relay itself")
}
