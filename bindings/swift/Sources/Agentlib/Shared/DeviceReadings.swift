// The Flutter plugin gets a copy of this file, so it uses nothing else of the package.
import Network
import UIKit
import os

/// Gives the protocol's device state at once and at each change, for as long as it is kept. For the main thread only.
final class DeviceReadings: @unchecked Sendable {
    private let onChange: ([String: Any]) -> Void
    private let monitor = NWPathMonitor()
    private var observers: [NSObjectProtocol] = []
    private var timer: Timer?
    private var network: String?
    private var isActive: Bool

    init(onChange: @escaping ([String: Any]) -> Void) {
        self.onChange = onChange
        isActive = UIApplication.shared.applicationState == .active
        // It stays on, as the app may read the battery too.
        UIDevice.current.isBatteryMonitoringEnabled = true
        // The system posts changes only after a first reading.
        _ = ProcessInfo.processInfo.thermalState

        observe(UIDevice.batteryLevelDidChangeNotification)
        observe(UIDevice.batteryStateDidChangeNotification)
        observe(Notification.Name.NSProcessInfoPowerStateDidChange)
        observe(ProcessInfo.thermalStateDidChangeNotification)
        observe(UIApplication.didReceiveMemoryWarningNotification)
        // GPU work must stop before the app is in the background, so being inactive already counts.
        observe(UIApplication.willResignActiveNotification, active: false)
        observe(UIApplication.didBecomeActiveNotification, active: true)

        monitor.pathUpdateHandler = { [weak self] path in
            self?.network = DeviceReadings.kind(of: path)
            self?.report()
        }
        monitor.start(queue: DispatchQueue.main)
        // Nothing announces a change of free memory.
        timer = Timer.scheduledTimer(withTimeInterval: 30, repeats: true) { [weak self] _ in self?.report() }
        timer?.tolerance = 10
        report()
    }

    deinit {
        for observer in observers { NotificationCenter.default.removeObserver(observer) }
        monitor.cancel()
        timer?.invalidate()
    }

    private func observe(_ name: Notification.Name, active: Bool? = nil) {
        // With a queue the poster would wait, and it may hold a lock that the readings need.
        let observer = NotificationCenter.default.addObserver(forName: name, object: nil, queue: nil) { [weak self] _ in
            guard let readings = self else { return }
            DispatchQueue.main.async {
                if let active = active { readings.isActive = active }
                readings.report()
            }
        }
        observers.append(observer)
    }

    private func report() {
        var state: [String: Any] = [:]
        state["background"] = !isActive
        state["power_saving"] = ProcessInfo.processInfo.isLowPowerModeEnabled
        state["thermal"] = DeviceReadings.name(of: ProcessInfo.processInfo.thermalState)
        if let network = network { state["network"] = network }
        // The simulator knows neither the battery nor the memory.
        let device = UIDevice.current
        if device.batteryLevel >= 0 { state["battery_percent"] = Int((device.batteryLevel * 100).rounded()) }
        if device.batteryState != .unknown { state["charging"] = device.batteryState != .unplugged }
        let free = Int(os_proc_available_memory())
        if free > 0 { state["free_memory_bytes"] = free }
        onChange(state)
    }

    private static func kind(of path: NWPath) -> String {
        if path.status == .unsatisfied { return "offline" }
        return path.isExpensive || path.isConstrained ? "metered" : "unmetered"
    }

    private static func name(of thermal: ProcessInfo.ThermalState) -> String {
        switch thermal {
        case .nominal: return "nominal"
        case .fair: return "fair"
        case .serious: return "serious"
        default: return "critical"
        }
    }
}
