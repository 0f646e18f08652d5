/// Why the library could not do what it was asked.
class AgentlibException implements Exception {
  /// An error of this [kind].
  const AgentlibException(this.kind, this.message);

  /// What went wrong, such as `config`, `owned`, `paused`, `network` or `closed`.
  final String kind;

  /// The cause, for a person to read.
  final String message;

  @override
  String toString() => 'AgentlibException($kind): $message';
}

/// Thrown by a tool to say what became of its call.
final class ToolException extends AgentlibException {
  /// The call failed, and the model is told [message].
  const ToolException(String message) : super('failed', message);

  /// The effect may or may not have happened, so it is not repeated without consent.
  const ToolException.unknownOutcome(String message) : super('unknown_outcome', message);

  /// The work goes on elsewhere, and the run pauses until its result is supplied or pushed.
  const ToolException.deferred() : super('deferred', 'the result comes later');

  /// Nothing left the device, so the call runs again when the network changes.
  const ToolException.notSent(String message) : super('not_sent', message);
}

/// Thrown by a platform model, so that the route can fall back.
///
/// The route knows the kinds `background_use_blocked`, `busy`, `rate_limited`, `not_available`, `quota_exceeded`,
/// `context_overflow`, `refused` and `unsupported`.
final class PlatformModelException extends AgentlibException {
  /// A failure of this [kind].
  const PlatformModelException(super.kind, super.message, {this.retryAfter});

  /// How long the model should rest.
  final Duration? retryAfter;
}
