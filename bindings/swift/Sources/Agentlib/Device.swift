import Foundation

/// The device that the app runs on.
public enum Device {
    /// Tells all runs and downloads, and later ones. A reading that is nil keeps its last value.
    public static func update(_ state: DeviceState) async throws {
        try await Channel.shared.call("device.update", ["state": state.encoded])
    }

    /// Reports the battery, Low Power Mode, heat, memory and network from now on, as `Runner.followApp` does.
    public static func follow() {
        DispatchQueue.main.async { AppLifecycle.shared.startReading() }
    }
}

/// Readings for the route and the device hooks, any of which may be unknown.
public struct DeviceState: Sendable {
    /// The charge, from 0 to 100.
    public var batteryPercent: Int?
    /// It is on external power.
    public var charging: Bool?
    /// Low Power Mode is on.
    public var powerSaving: Bool?
    /// How hot it is.
    public var thermal: Thermal?
    /// How much more memory the app may take.
    public var freeMemoryBytes: Int?
    /// Its network.
    public var network: Network?
    /// The app is not the active one.
    public var background: Bool?

    public init() {}

    var encoded: Fields {
        [
            "battery_percent": batteryPercent, "charging": charging, "power_saving": powerSaving,
            "thermal": thermal?.rawValue, "free_memory_bytes": freeMemoryBytes, "network": network?.rawValue,
            "background": background,
        ]
    }
}

extension DeviceState {
    /// A device's connection. Later releases may add more.
    public struct Network: RawRepresentable, Hashable, Sendable {
        /// Its name in snake case.
        public let rawValue: String

        public init(rawValue: String) { self.rawValue = rawValue }

        /// There is none.
        public static let offline = Network(rawValue: "offline")
        /// Data costs the user, as on a mobile network.
        public static let metered = Network(rawValue: "metered")
        /// Data is free, as on most Wi-Fi.
        public static let unmetered = Network(rawValue: "unmetered")
    }

    /// How hot a device is. Later releases may add more.
    public struct Thermal: RawRepresentable, Hashable, Sendable {
        /// Its name in snake case.
        public let rawValue: String

        public init(rawValue: String) { self.rawValue = rawValue }

        /// As usual.
        public static let nominal = Thermal(rawValue: "nominal")
        /// Warm.
        public static let fair = Thermal(rawValue: "fair")
        /// So hot that it slows down.
        public static let serious = Thermal(rawValue: "serious")
        /// So hot that work should stop.
        public static let critical = Thermal(rawValue: "critical")
    }
}
