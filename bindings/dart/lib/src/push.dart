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

/// The key that opens the pushes which are sealed for this device.
final class DeviceKey {
  DeviceKey._(this._json);

  final Json _json;

  /// A new random key.
  static Future<DeviceKey> generate() async => DeviceKey._(await command('push.device_key'));

  /// Takes what [reveal] gave.
  static Future<DeviceKey> parse(String secret) async =>
      DeviceKey._(await command('push.device_key', {'secret': secret}));

  /// The half to give to the backend.
  String get publicKey => _json.at('public_key');

  /// The secret, to keep in the system's key store.
  String reveal() => _json.at('secret');
}

/// Whose pushes an app accepts, and the keys that open them.
final class PushTrust {
  /// Accepts what one of the [keys] has signed for [audience].
  const PushTrust({required this.keys, required this.audience, this.deviceKeys = const [], this.fetch, this.pending});

  /// Public keys, as `agentlib push keygen` prints them.
  final List<String> keys;

  /// Names this user or device.
  final String audience;

  /// Open sealed pushes. Give two while one replaces the other.
  final List<DeviceKey> deviceKeys;

  /// Gets content that did not fit in a push, which is then checked against the signed hash.
  final FutureOr<List<int>> Function(String location)? fetch;

  /// Gets the payloads of all unexpired pushes for this device from the backend, oldest first, since any may be lost.
  final FutureOr<List<String>> Function()? pending;

  Json _encode(Scope scope) => {
    'keys': keys,
    'audience': audience,
    'device_keys': [for (final key in deviceKeys) key.reveal()],
    if (fetch case final fetch?)
      'fetch': scope.add((request) async => encodeBytes(await fetch(request.input as String))),
    if (pending case final pending?) 'pending': scope.add((_) async => await pending()),
  };
}

/// What [Runner.catchUp] has done.
final class CatchUp extends _Record {
  CatchUp._(super.json);

  /// The runs that it has opened for their pushes.
  List<String> get runs => List.from(_json.at('runs'));

  /// Those that were still at work when the time was up. Reopen them to go on.
  List<String> get unfinished => List.from(_json.at('unfinished'));

  /// Why the list could not be had, a push was turned down, or a run could not be opened.
  List<String> get problems => List.from(_json.at('problems'));
}

/// A push's handler has about 10 seconds on Android, and 30 on iOS.
int _pushMilliseconds(Duration? deadline) =>
    (deadline ?? Duration(seconds: Platform.isAndroid ? 8 : 25)).inMilliseconds;
