import Foundation

/// Apple's on-device model, through FoundationModels. Before iOS 26 the route passes it over.
public struct AppleModel: PlatformModel {
    public init() {}

    public var name: String { FoundationModelsTurn.modelName }

    public var profile: PlatformProfile {
        let tokens = FoundationModelsTurn.contextTokens
        return PlatformProfile(contextTokens: tokens, background: true, tools: true, structuredOutput: true)
    }

    public func availability() async -> String? { FoundationModelsTurn.obstacle() }

    public func generate(_ request: PlatformRequest, emit: @escaping @Sendable (PlatformEvent) -> Void) async throws {
        let pass: FoundationModelsTurn.Emit = { text in
            guard let item = try? JSON.parse(text) else { return }
            if let name = item["call"]["name"].asString {
                emit(PlatformEvent.call(name: name, arguments: item["call"]["arguments"]))
            } else {
                emit(PlatformEvent.snapshot(item["snapshot"].text))
            }
        }
        guard let failure = await FoundationModelsTurn.run(request: request.json.wire, emit: pass) else { return }
        let kind = PlatformError.Kind(rawValue: failure.kind) ?? .unsupported
        throw PlatformError(kind, failure.message, retryAfter: failure.retryAfterMs.map { Double($0) / 1000 })
    }
}
