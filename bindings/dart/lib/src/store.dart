part of '../agentlib.dart';

/// A whole run, which can be stored anywhere and given to [Runner.resume].
final class RunState {
  /// Takes what [toJson] gave. It is checked when it is resumed.
  const RunState.fromJson(String json) : _json = json;

  final String _json;

  /// Its JSON text.
  String toJson() => _json;
}

/// The runs in a folder, with their journals and caches.
final class Store {
  /// The folder is made when it is first used.
  const Store(this.folder);

  /// Where it is.
  final String folder;

  /// Its runs.
  Future<List<RunInfo>> runs() async => listOf(await command<Object?>('runs.list', {'store': folder}), RunInfo._);

  /// At most [limit] messages of a run from number [offset] on, without opening it.
  Future<TranscriptPage> transcript(String id, {int offset = 0, int limit = 100}) async => TranscriptPage._(
    await command('runs.transcript', {'store': folder, 'run': id, 'offset': offset, 'limit': limit}),
  );

  /// A run's state, without opening it.
  Future<RunState> export(String id) async =>
      RunState.fromJson(await command('runs.export', {'store': folder, 'run': id}));

  /// Deletes a run and its cache.
  Future<void> delete(String id) => command('runs.delete', {'store': folder, 'run': id});
}

/// A stored run.
final class RunInfo extends _Record {
  RunInfo._(super.json);

  /// Its id, for [Runner.open].
  String get id => _json.at('id');

  /// When it last changed.
  DateTime get updated => DateTime.fromMillisecondsSinceEpoch(_json.at('updated_ms'));
}
