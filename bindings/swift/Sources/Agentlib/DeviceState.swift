import Foundation

/// Readings for the route and the device hooks, any of which may be unknown. `Runner.followApp` reports them for you.
public struct DeviceState: Sendable {
    /// The kind of network.
    public enum Connection: String, Sendable {
        case offline, metered, unmetered
    }

    /// How hot the device is.
    public enum Thermal: String, Sendable {
        case nominal, fair, serious, critical
    }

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
    public var network: Connection?
    /// The app is not the active one.
    public var background: Bool?

    public init() {}

    /// Tells all runs and downloads, and later ones.
    public func report() async throws {
        let state: Fields = [
            "battery_percent": batteryPercent, "charging": charging, "power_saving": powerSaving,
            "thermal": thermal?.rawValue, "free_memory_bytes": freeMemoryBytes, "network": network?.rawValue,
            "background": background,
        ]
        try await Channel.shared.call("device.update", ["state": state])
    }
}
