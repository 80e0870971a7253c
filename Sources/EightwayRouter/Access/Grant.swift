import EightwayWire

/// What a peer has proved: a service key, a pass that was made under one, or nothing.
struct Grant: Equatable {
  var key: SharedKey?
  var pass: PassClaims?

  /// Throws unless the policy admits it, on that date. Returns the service.
  func check(for type: ServiceType, under policy: Policy, date: () -> Int) throws(Failure)
    -> ServicePolicy
  {
    guard let service = policy.service(type) else { throw .unserved(type) }
    let isProved = key.map(service.keys.contains) == true
    guard let pass else {
      guard service.isOpen || isProved else {
        throw Failure(.badKey, "the key is not one that the relay has for \(type)")
      }
      return service
    }
    // Until it is proved, the claims are anyone's text.
    guard pass.service == type else {
      throw Failure(.forbidden, "the pass is for \(pass.service), and not for \(type)")
    }
    guard isProved else {
      throw Failure(.badKey, "the pass was not made with a key that the relay has for \(type)")
    }
    guard service.roles[pass.role] != nil else {
      throw Failure(
        .forbidden, "\(pass.title) has the role \(pass.role), which \(type) does not have")
    }
    if let expiry = pass.expiry, case let now = date() / 1000, now >= expiry {
      throw Failure(
        .expired,
        "\(pass.title) expired at \(expiry.asDate), and the box's clock says \(now.asDate)")
    }
    return service
  }
}

extension PassClaims {
  /// For a refusal, from which an operator is to tell whose it is.
  var title: String { "the pass \(id)" + (name.map { " of \($0.text.quoted)" } ?? "") }
}
