import Foundation

/// A function that the model may call. Make one with `tool`.
public struct Tool: Sendable {
    /// The name by which the model calls it.
    public let name: String
    let fields: Fields
    let callback: Callback
}

/// Makes a tool. The model reads a `String` output as it is, and any other as JSON.
///
/// - Parameters:
///   - idempotent: It is safe to run twice, so it is run again after a kill.
///   - repeatable: A request may call it again with the same arguments, though it is not idempotent.
///   - readOnly: Whether it only reads, so that its calls are not doubted. By default the verb of its name says.
///   - unchecked: The arguments whose values need not stand in the conversation, and are left as written.
///   - highImpact: The user is asked first.
///   - localOnly: Its results stay on the device.
///   - remote: Its arguments leave the device, so a local-only run neither offers nor runs it.
///   - scriptsOnly: Only scripts and other tools can call it.
///   - timeout: In seconds, in place of the run's.
///   - examples: They help to choose the tool, and teach it to a small model.
public func tool<Arguments: Decodable, Output: Encodable>(
    name: String,
    description: String,
    schema: Schema,
    idempotent: Bool = false,
    repeatable: Bool = false,
    readOnly: Bool? = nil,
    unchecked: [String] = [],
    highImpact: Bool = false,
    localOnly: Bool = false,
    remote: Bool = false,
    scriptsOnly: Bool = false,
    timeout: TimeInterval? = nil,
    examples: [Example] = [],
    execute: @escaping @Sendable (Arguments, ToolContext) async throws -> Output
) -> Tool {
    let fields: Fields = [
        "name": name, "description": description, "schema": schema, "idempotent": idempotent,
        "high_impact": highImpact, "local_only": localOnly, "remote": remote, "scripts_only": scriptsOnly,
        "timeout_ms": milliseconds(timeout), "examples": examples.nonEmpty, "repeatable": repeatable,
        "read_only": readOnly, "unchecked": unchecked,
    ]
    let body: Callback.Body = { (request: Request) async throws -> WireValue in
        let arguments = try request.input["arguments"].decode(as: Arguments.self)
        let output = try await execute(arguments, ToolContext(request: request))
        do {
            return try RawJSON.encoding(output)
        } catch {
            throw ToolError.unknownOutcome("The call ran, but its output cannot be encoded: \(explain(error))")
        }
    }
    // Any other tool is left running, since its late result settles an unknown outcome.
    let callback = Callback(isInterruptible: idempotent, report: { ToolError.report($0) }, body: body)
    return Tool(name: name, fields: fields, callback: callback)
}

/// A request, and the call that serves it.
public struct Example: Sendable {
    private let fields: Fields

    /// Give the arguments in the schema's order. The tool's `output` and the model's `answer` count only as a pair.
    public init(prompt: String, arguments: KeyValuePairs<String, JSON>, output: String? = nil, answer: String? = nil) {
        var ordered: Fields = [:]
        for (name, value) in arguments { ordered.add(name, value) }
        fields = ["prompt": prompt, "arguments": ordered, "output": output, "answer": answer]
    }
}

extension Example: WireValue {
    var wire: String { fields.wire }
}
