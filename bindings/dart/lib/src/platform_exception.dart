part of '../agentlib.dart';

/// Thrown by a platform model, so that the route can fall back. Any other error counts as [PlatformErrorKind.failed].
final class PlatformModelException implements Exception {
  /// A failure of this [kind].
  const PlatformModelException(this.kind, this.message, {this.retryAfter});

  /// What went wrong.
  final PlatformErrorKind kind;

  /// The cause, for a person.
  final String message;

  /// How long the model should rest.
  final Duration? retryAfter;

  @override
  String toString() => 'PlatformModelException($kind): $message';
}

/// Why a platform model gave no turn, which tells the route what to do. Later releases may add more.
extension type const PlatformErrorKind(String name) {
  /// The app is not in front. The route takes another model, or pauses.
  static const backgroundUseBlocked = PlatformErrorKind('background_use_blocked');

  /// It is serving someone else. The route takes another model, or pauses.
  static const busy = PlatformErrorKind('busy');

  /// It was asked too often. The route takes another model, or pauses.
  static const rateLimited = PlatformErrorKind('rate_limited');

  /// It is not on the device now. The route takes another model, or pauses.
  static const notAvailable = PlatformErrorKind('not_available');

  /// The app has used its share. It rests for five minutes, unless the error says otherwise.
  static const quotaExceeded = PlatformErrorKind('quota_exceeded');

  /// The prompt is too long. The route compacts, and asks again.
  static const contextOverflow = PlatformErrorKind('context_overflow');

  /// It or its filter declined, and the request fails.
  static const refused = PlatformErrorKind('refused');

  /// It cannot do what was asked. The route takes another model, or fails the request.
  static const unsupported = PlatformErrorKind('unsupported');

  /// Anything else. The route takes another model, or fails the request.
  static const failed = PlatformErrorKind('failed');
}

Json _platformFailure(Object error, Request _) => switch (error) {
  PlatformModelException(:final kind, :final message, :final retryAfter) => {
    ...failure(message, kind.name),
    if (retryAfter != null && !retryAfter.isNegative) 'retry_after_ms': retryAfter.inMilliseconds,
  },
  _ => failure(error),
};
