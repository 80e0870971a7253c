import EightwayPlatform
import EightwayRouter
import EightwayWire

/// Keeps a link to each relay that the config names or discovery finds, retrying for ever.
final class LinkDialler {
  /// Boxes that were copied from one image have one ID, but mDNS gives each its own name.
  private struct Advert: Hashable {
    let id: NodeID
    let name: String
  }

  /// A relay that restarts listens before it is seen again, so its address is tried for a while.
  private static let afterAdvert = Interval.seconds(60)

  /// An address may pass to another box. It is also tried as soon as any link of its name is lost.
  private static let duplicateCheck = Interval.seconds(300)

  /// Called when the relay should end its turn.
  var onChange: () -> Void = {}
  /// Told when a relay cannot be linked to, unless the cause is the same as before.
  var onProblem: (Address, Failure) -> Void = { _, _ in }
  /// Told of the likely cause, when a link is lost again and again.
  var onRepeatedLoss: (Address, String) -> Void = { _, _ in }

  private let loop: any EventLoop
  private let router: Router
  private var listed: [ListedAddress] = []
  private var discovered: [Advert: LinkTarget] = [:]
  /// A fleet has hundreds of targets, which are not looked at on every turn.
  private var nextReview = Instant.zero
  private var linkChanges = 0

  private let leafDial: ((Address) -> any Socket)?

  /// With `leafDial`, its links are leaves, and are made by that instead of over TCP.
  init(router: Router, loop: any EventLoop, leafDial: ((Address) -> any Socket)? = nil) {
    self.leafDial = leafDial
    self.loop = loop
    self.router = router
  }

  var dials: [Status.Dial] {
    let found = discovered.sorted { ($0.key.id, $0.key.name) < ($1.key.id, $1.key.name) }
      .map(\.value).filter { !$0.liveKeys.isEmpty && !$0.leadsHere }
    return listed.filter { !$0.leadsHere }.flatMap(\.status)
      + found.map {
        Status.Dial(
          address: $0.addresses[0].address.description, linked: $0.isLinked,
          problem: $0.isLinked ? nil : $0.lastProblem?.message)
      }
  }

  /// Those of the config that lead only to this relay. Every box may be given the same list.
  var ownAddresses: [String] { listed.filter(\.leadsHere).map(\.address.description) }

  /// Links to addresses that are no longer listed are closed, and the rest left as they are.
  func setConfigured(_ addresses: [Address]) {
    var old = listed
    listed = addresses.map { address in
      old.firstIndex { $0.address == address }.map { old.remove(at: $0) }
        ?? ListedAddress(address, isName: leafDial == nil && !System.isNumericHost(address.host))
    }
    for listing in listed { hurry(listing) }
    for target in old.flatMap(\.targets) { hangUp(target, because: "it is no longer listed") }
    reviewSoon()
  }

  func found(_ id: NodeID, _ sighting: Sighting) {
    let (advert, key) = (Advert(id: id, name: sighting.name), sighting.key)
    guard let address = sighting.address,
      discovered[advert] != nil || discovered.count < Limits.links
    else { return }
    let target = discovered[advert] ?? LinkTarget()
    discovered[advert] = target
    target.liveKeys.insert(key)
    target.addresses.removeAll { $0.key == key || !target.liveKeys.contains($0.key) }
    target.addresses = (target.addresses.suffix(15) + [(key, address)])
      .sorted { $0.address.host.count < $1.address.host.count }
    target.expiry = .never
    reviewSoon()
  }

  /// Their links last until they fail.
  func loseDiscovered() {
    for key in discovered.values.flatMap(\.liveKeys) { lost(key: key) }
  }

  func lost(key: String) {
    for target in discovered.values
    where target.liveKeys.remove(key) != nil && target.liveKeys.isEmpty {
      target.expiry = loop.now + Self.afterAdvert
    }
  }

  /// Dials what is due, and returns when to call it again.
  func advance(now: Instant) -> Instant {
    if exchange(&linkChanges, with: router.linkChanges) != linkChanges || now >= nextReview {
      nextReview = .never
      let next = review(now: now)
      nextReview = min(nextReview, next)
    }
    return nextReview
  }

  /// Established links are the router's to close, with a reason.
  func stop() {
    for target in listed.flatMap(\.targets) + discovered.values { target.socket.take()?.close() }
  }

  private func reviewSoon() {
    nextReview = .zero
    onChange()
  }

  private func review(now: Instant) -> Instant {
    var next = Instant.never
    for listing in listed {
      if let duplicate = listing.duplicate {
        hangUp(duplicate, because: "another address leads to the same relay")
        duplicate.nextTry = now + Self.duplicateCheck
      }
      for target in listing.targets where !target.isSteady {
        next = min(next, advance(target, now: now))
      }
      if now >= listing.nextLookUp { lookUp(listing) }
      next = min(next, listing.nextLookUp)
    }
    for (advert, target) in discovered where !target.isSteady {
      next = min(next, advance(target, now: now))
      if target.socket == nil, now >= target.expiry { discovered[advert] = nil }
    }
    return next
  }

  private func advance(_ target: LinkTarget, now: Instant) -> Instant {
    if let relay = target.connection?.linkedRelay {
      (target.wasEstablished, target.lastRelay, target.lastProblem) = (true, relay, nil)
      target.listing?.problem = nil
    }
    if let failure = target.connection?.ending, let dialled = target.dialled {
      if exchange(&target.wasEstablished, with: false) {
        let roundTrip = target.connection?.roundTrip ?? .zero
        if let cause = target.losses.add(failure, after: now - dialled.at, roundTrip: roundTrip) {
          onRepeatedLoss(dialled.address, cause)
        }
        target.listing.map(hurry)
      }
      ended(target, at: dialled.address, failure, since: dialled.at)
    }
    guard target.socket == nil, now < target.expiry else { return .never }
    guard now >= target.nextTry else { return target.nextTry }
    dial(target)
    return .never
  }

  private func hurry(_ listing: ListedAddress) {
    for target in listing.targets { target.nextTry = .zero }
    if listing.nextLookUp != .never { listing.nextLookUp = .zero }
  }

  private func lookUp(_ listing: ListedAddress) {
    listing.nextLookUp = .never
    loop.resolve(listing.address) { [self] result in
      do throws(Failure) { listing.update(to: try result.get()) } catch {
        // While the name is out, its last addresses are tried.
        if listing.targets.isEmpty { report(error, of: listing) }
      }
      listing.nextLookUp = loop.now + .seconds(listing.isLinked ? 15 : listing.leadsHere ? 5 : 1)
      reviewSoon()
    }
  }

  private func hangUp(_ target: LinkTarget, because cause: String) {
    let socket = target.socket.take()
    target.wasEstablished = false
    guard let connection = target.connection.take() else { return socket?.close() ?? () }
    router.closed(connection, because: Failure(.shutdown, cause), now: loop.now)
  }

  private func dial(_ target: LinkTarget) {
    let address = target.addresses[target.tries % target.addresses.count].address
    let socket = leafDial?(address) ?? loop.dial(address)
    if target.losses.wantsSmallPackets { socket.useSmallPackets() }
    target.socket = socket
    let shown = target.listing?.address ?? address
    socket.handler = { [self] event in
      do throws(Failure) {
        if case .closed(let failure) = event { throw failure }
        if case .secured(let certificate) = event { try link(target, at: shown, certificate) }
      } catch {
        socket.close()
        ended(target, at: shown, error, since: loop.now)
      }
      reviewSoon()
    }
  }

  private func link(_ target: LinkTarget, at address: Address, _ certificate: CertificateSummary)
    throws(Failure)
  {
    guard let socket = target.socket else { return }
    var random = SystemRandomNumberGenerator()
    let start = loop.now
    let connection = try router.link(
      over: socket, to: address.description, nonce: random.bytes(Hello.nonceBytes),
      binding: certificate.binding, isLeaf: leafDial != nil, now: start)
    (target.connection, target.dialled) = (connection, (address, start))
    router.serve(connection, on: socket, loop: loop, onEvent: onChange)
  }

  /// A relay that is down is tried at least once a second, so that after a restart it is linked
  /// before a sender's patience runs out. One that refuses is tried every ten, and so is an address
  /// that has never worked of a name that does.
  private func ended(
    _ target: LinkTarget, at address: Address, _ failure: Failure, since start: Instant
  ) {
    let wasSteady = loop.now - start > .seconds(2) && failure != .ownRelay
    (target.socket, target.connection) = (nil, nil)
    target.tries = wasSteady ? 0 : target.tries + 1
    let isRefusal = [.badKey, .version, .invalid, .protocolError].contains(failure.reason)
    let isSpare = target.lastRelay == nil && target.listing?.isLinked == true
    let wait = isRefusal || isSpare ? 10_000 : min(1000, 25 << min(target.tries, 8))
    target.nextTry = loop.now + .milliseconds(.random(in: wait / 2...wait))
    let isNews = exchange(&target.lastProblem, with: wasSteady ? nil : failure) != failure
    // The end of a link that stood is told by the router.
    guard !wasSteady, failure != .ownRelay, target.tries <= 8 || isRefusal else { return }
    guard let listing = target.listing, listing.targets.count > 1 else {
      return isNews ? onProblem(address, failure) : ()
    }
    let haveAllFailed = listing.targets.allSatisfy { $0.lastProblem != nil }
    if isRefusal ? isNews : haveAllFailed && listing.problem == nil { report(failure, of: listing) }
  }

  private func report(_ failure: Failure, of listing: ListedAddress) {
    if exchange(&listing.problem, with: failure) != failure { onProblem(listing.address, failure) }
  }
}
