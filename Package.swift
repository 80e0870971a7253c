// swift-tools-version: 6.2
import PackageDescription
let package = Package(name: "eightway", targets: [.target(name: "EightwayWire"),.target(name: "EightwayRouter", dependencies:["EightwayWire"]),.target(name: "EightwayPeerCore", dependencies:["EightwayWire"])])
