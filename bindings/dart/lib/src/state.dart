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

  /// Its runs, and when each last changed.
  Future<List<({String id, DateTime updated})>> runs() async => listOf(
    await command<Object?>('runs.list', {'store': folder}),
    (run) => (id: run.at<String>('id'), updated: DateTime.fromMillisecondsSinceEpoch(run.at('updated_ms'))),
  );

  /// At most [limit] messages of a run from number [offset] on, without opening it.
  Future<Transcript> transcript(String id, {int offset = 0, int limit = 100}) async =>
      Transcript._(await command('runs.transcript', {'store': folder, 'run': id, 'offset': offset, 'limit': limit}));

  /// A run's state, without opening it.
  Future<RunState> export(String id) async =>
      RunState.fromJson(await command('runs.export', {'store': folder, 'run': id}));

  /// Deletes a run and its cache.
  Future<void> delete(String id) => command('runs.delete', {'store': folder, 'run': id});
}

/// A point that a run can be reverted to.
final class Snapshot {
  Snapshot._(this._json);

  final Json _json;

  /// Its number, for [Runner.revert].
  int get id => _json.at('id');

  /// What it is called.
  String get label => _json.at('label');

  /// The id of the call that it was taken for, unless the app took it.
  String? get beforeCall => _json.at('before_call');

  /// The length of the transcript at that point.
  int get messageCount => _json.at('message_count');
}

/// What a revert could not undo.
final class Reversal {
  Reversal._(this._json);

  final Json _json;

  /// The calls whose outside effects remain.
  List<ToolCall> get standingEffects => listOf(_json['standing_effects'], ToolCall._);

  /// The files that were left, because someone else has changed them.
  List<String> get keptFiles => List.from(_json.at('kept_files'));
}

/// How a suspension went.
final class Suspension {
  Suspension._(this._json);

  final Json _json;

  /// How long it took until the run was safe.
  Duration get committedIn => Duration(microseconds: (_json.at<num>('committed_in_ms') * 1000).round());

  /// Whether the [OnSuspend] hooks ended in time.
  bool get hooksFinished => _json.at('hooks_finished');

  /// Whether the engine stopped in time.
  bool get engineIdle => _json.at('engine_idle');
}

/// Where a run stands.
enum RunStatus {
  /// It waits for a message.
  idle,

  /// It has work to do, now or when it is woken.
  working,

  /// It waits for an answer, a deferred result, a model or a network.
  paused,

  /// It belongs to another device.
  handedOver,
}

/// Why a request ended.
enum Stop {
  /// The model was done.
  endTurn,

  /// The turn reached its token limit or the end of the context.
  maxTokens,

  /// The request reached its limit of turns.
  maxTurns,

  /// The request used up its token budget.
  tokenBudget,

  /// The model kept making the same calls for the same results.
  repeatedCalls,

  /// The app cancelled it.
  cancelled,

  /// A reason that a later library has added.
  other,
}

/// Why a request failed, where an app can act on that.
enum FailureKind {
  /// The key or token is missing, wrong or not allowed this model.
  badCredentials,

  /// The account has no credit or quota left.
  quotaSpent,

  /// The conversation does not fit the model's context.
  contextOverflow,

  /// The model or its filter declined.
  refused,

  /// Anything else.
  other,
}
