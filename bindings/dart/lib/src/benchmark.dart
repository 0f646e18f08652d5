part of '../agentlib.dart';

/// Measures the model at [path] on each engine, beside a bare llama.cpp loop, and returns the figures.
///
/// It needs a library with the `bench` feature, and takes minutes, for which the app must stay in the
/// foreground. It keeps temporary files in [folder]. Each side runs [pairs] times, each after a [rest].
Future<Map<String, Object?>> benchmark(
  String path, {
  required String folder,
  List<String>? engines,
  int? threads,
  int? pairs,
  Duration rest = Duration.zero,
  void Function(int done, int total)? onProgress,
  Future<void>? cancel,
}) async {
  final fields = {
    'path': path,
    'folder': folder,
    'engines': ?engines,
    'threads': ?threads,
    'pairs': ?pairs,
    'rest_seconds': rest.inSeconds,
  };
  void report(Json item) => onProgress?.call(item.at('done'), item.at('total'));
  return await Bridge.current.call(
    'bench.compare',
    fields,
    onItem: Zone.current.bindUnaryCallback(report),
    abort: cancel,
  );
}
