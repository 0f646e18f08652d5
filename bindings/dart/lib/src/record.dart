part of '../agentlib.dart';

/// A view of an object from the library. Apps cannot make one, so it can gain fields.
abstract final class _Record {
  _Record(this._json);

  final Json _json;

  @override
  String toString() => jsonEncode(_json);
}
