import UIKit

/// Passes the app's lifecycle and the device's readings on to the runs. Its state belongs to the main thread.
///
/// It posts its commands instead of starting tasks, so that a wake never overtakes its suspension.
final class AppLifecycle: NSObject, @unchecked Sendable {
    typealias ErrorHandler = @MainActor @Sendable (Error) -> Void

    static let shared = AppLifecycle()

    private struct Follower {
        weak var runner: Runner?
        let onError: ErrorHandler?
    }

    private var followers: [Follower] = []
    private var readings: DeviceReadings?
    private var owesWake = false

    func follow(_ runner: Runner, onError: ErrorHandler?) {
        followers.removeAll { $0.runner == nil || $0.runner === runner }
        followers.append(Follower(runner: runner, onError: onError))
        // A push may have launched the app, and left the run suspended.
        if UIApplication.shared.applicationState == .background { owesWake = true }
        startReading()
    }

    func startReading() {
        guard readings == nil else { return }
        let center = NotificationCenter.default
        center.addObserver(
            self, selector: #selector(suspendAll), name: UIApplication.didEnterBackgroundNotification, object: nil
        )
        center.addObserver(
            self, selector: #selector(freeMemory), name: UIApplication.didReceiveMemoryWarningNotification, object: nil
        )
        readings = DeviceReadings(onChange: { state in self.report(state) })
    }

    private func report(_ state: [String: Any]) {
        guard let json = try? JSONSerialization.data(withJSONObject: state) else { return }
        Channel.shared.post("device.update", ["state": RawJSON(wire: String(decoding: json, as: UTF8.self))])
        // After the update, so that the route knows that the app is active.
        if owesWake, (state["background"] as? Bool) == false, UIApplication.shared.applicationState == .active {
            owesWake = false
            tellAll("run.wake", [:])
            // The user may have turned Apple Intelligence on meanwhile.
            platformModelsChanged()
        }
    }

    @objc private func suspendAll() {
        owesWake = true
        let hold = BackgroundHold()
        let deadline: TimeInterval = max(1, min(UIApplication.shared.backgroundTimeRemaining - 2, 10))
        tellAll("run.suspend", ["deadline_ms": milliseconds(deadline)]).notify(queue: .main) { hold.end() }
    }

    @objc private func freeMemory() { tellAll("run.memory_pressure", [:]) }

    @discardableResult
    private func tellAll(_ name: String, _ fields: Fields) -> DispatchGroup {
        let replies = DispatchGroup()
        for follower in followers {
            guard let runner = follower.runner else { continue }
            let onError = follower.onError
            let onEnd: Channel.Completion = { reply in
                replies.leave()
                guard case .failure(let error) = reply, (error as? AgentError)?.kind != .closed else { return }
                DispatchQueue.main.async { onError?(error) }
            }
            replies.enter()
            Channel.shared.post(name, fields.adding(["runner": runner.number]), onEnd: onEnd)
        }
        return replies
    }
}

/// Keeps the app running until `end`, or until the system's time is up.
private final class BackgroundHold: @unchecked Sendable {
    private var task = UIBackgroundTaskIdentifier.invalid

    init() {
        task = UIApplication.shared.beginBackgroundTask(withName: "agentlib", expirationHandler: { self.end() })
    }

    func end() {
        guard task != .invalid else { return }
        UIApplication.shared.endBackgroundTask(task)
        task = .invalid
    }
}
