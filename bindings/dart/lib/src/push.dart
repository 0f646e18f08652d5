part of '../agentlib.dart';

/// What a notification holds for agentlib. It has not been checked.
final class PushPayload {
  PushPayload._(this._text);

  final String _text;

  /// Finds it in an APNs `userInfo`, in an FCM message or in its data. Any other push gives null.
  static PushPayload? tryParse(Map<Object?, Object?>? userInfo) => switch (userInfo) {
    {_key: final String text} ||
    {'data': {_key: final String text}} ||
    {'message': {'data': {_key: final String text}}} => PushPayload._(text),
    _ => null,
  };

  static const _key = 'agentlib.resume';
}

/// Whose pushes an app accepts.
final class PushTrust {
  /// Accepts what one of the [keys] has signed for [audience].
  const PushTrust({required this.keys, required this.audience, this.fetch});

  /// Public keys, as `agentlib push keygen` prints them.
  final List<String> keys;

  /// Names this user or device.
  final String audience;

  /// Gets content that did not fit in a push, which is then checked against the signed hash.
  final FutureOr<List<int>> Function(String location)? fetch;

  Json _encode(Scope scope) => {
    'keys': keys,
    'audience': audience,
    if (fetch case final fetch?)
      'fetch': scope.add((request) async => encodeBytes(await fetch(request.input as String))),
  };
}
