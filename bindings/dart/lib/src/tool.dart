part of '../agentlib.dart';

/// Makes a tool, whose [execute] returns a string or anything that `jsonEncode` takes.
///
/// - [idempotent]: it is safe to run twice, so it is run again after a kill.
/// - [highImpact]: [Hook.consent] asks the user first.
/// - [localOnly]: its results stay on the device.
/// - [remote]: its arguments leave the device, so a local-only run does not have it.
/// - [scriptsOnly]: only scripts and other tools can call it.
/// - [timeout]: its time limit, in place of the run's.
/// - [examples]: help to choose it, and teach a model that was not trained on tools.
Tool tool({
  required String name,
  required String description,
  required Schema schema,
  required FutureOr<Object?> Function(Map<String, dynamic> args, ToolContext ctx) execute,
  bool idempotent = false,
  bool highImpact = false,
  bool localOnly = false,
  bool remote = false,
  bool scriptsOnly = false,
  Duration? timeout,
  List<Example> examples = const [],
}) => Tool._(name, execute, {
  'description': description,
  'schema': schema,
  'idempotent': idempotent,
  'high_impact': highImpact,
  'local_only': localOnly,
  'remote': remote,
  'scripts_only': scriptsOnly,
  'timeout_ms': ?timeout?.inMilliseconds,
  'examples': [for (final example in examples) example._json],
});

/// A function that the model may call; see [tool].
final class Tool {
  Tool._(this.name, this._execute, this._settings);

  /// The name that the model calls it by.
  final String name;
  final FutureOr<Object?> Function(Map<String, dynamic>, ToolContext) _execute;
  final Json _settings;

  Json _encode(Scope scope) => {'name': name, ..._settings, 'execute': scope.add(_run, explain: _explain)};

  FutureOr<Object?> _run(Request request) => _execute((request.input as Json).at('arguments'), ToolContext._(request));

  static AgentlibException _explain(Object error, Request request) => switch (error) {
    ToolException() => error,
    // An `Error` is Dart's panic, and `invalid` may be an output that cannot be sent. Both may follow the effect.
    Error() || AgentlibException(kind: 'invalid') => ToolException.unknownOutcome(describe(error)),
    TimeoutException() ||
    SocketException() ||
    HttpException() ||
    TlsException() ||
    WebSocketException() => ToolException.unknownOutcome(describe(error)),
    _ when request.isCancelled => ToolException.unknownOutcome(describe(error)),
    _ => ToolException(describe(error)),
  };
}

/// A request and the call that it asks for.
final class Example {
  /// What a user might say and its arguments, perhaps with the tool's [output] and the [answer] that follows.
  Example(String prompt, Map<String, Object?> arguments, {String? output, String? answer})
    : _json = {'prompt': prompt, 'arguments': arguments, 'output': ?output, 'answer': ?answer};

  final Json _json;
}

/// What a tool can reach while its call lasts.
final class ToolContext {
  ToolContext._(this._request);

  final Request _request;
  Json get _input => _request.input as Json;

  /// The run's id.
  String get runId => _input.at('run');

  /// The call's id.
  String get callId => _input.at('call');

  /// The same on each run of this call, for servers that drop repeats.
  String get idempotencyKey => _input.at('idempotency_key');

  /// What an earlier run of this call last gave to [checkpoint].
  Object? get lastCheckpoint => _input['last_checkpoint'];

  /// Completes if the call is cancelled or times out, or its runner closes.
  Future<void> get cancelled => _request.cancelled;

  /// Whether [cancelled] has completed.
  bool get isCancelled => _request.isCancelled;

  /// The run's files.
  Vfs get vfs => Vfs._(_request);

  /// Reads a value that the model never sees.
  Future<Object?> scratch(String key) => _request.call('call.scratch', {'key': key});

  /// Sets such a value, which commits with the result.
  Future<void> setScratch(String key, Object? value) => _request.call('call.set_scratch', {'key': key, 'value': value});

  /// Commits the progress of a long call, with its writes so far.
  Future<void> checkpoint(Object? value) => _request.call('call.checkpoint', {'value': value});

  /// Calls another tool through the hooks and the journal, and gives its output or throws a [ToolException].
  Future<String> call(String name, Map<String, Object?> arguments) async {
    try {
      return await _request.call('call.tool', {'name': name, 'arguments': arguments});
    } on AgentlibException catch (error) {
      throw switch (error.kind) {
        'failed' => ToolException(error.message),
        'unknown_outcome' => ToolException.unknownOutcome(error.message),
        'deferred' => const ToolException.deferred(),
        'not_sent' => ToolException.notSent(error.message),
        _ => error,
      };
    }
  }

  /// The run's time, and what it may do now.
  Future<({DateTime now, bool isLocalOnly, bool isOffline, bool isSuspended})> conditions() async {
    final reply = await _request.call<Json>('call.conditions');
    return (
      now: DateTime.fromMillisecondsSinceEpoch(reply.at('now_ms')),
      isLocalOnly: reply.at<bool>('is_local_only'),
      isOffline: reply.at<bool>('is_offline'),
      isSuspended: reply.at<bool>('is_suspended'),
    );
  }
}

/// The files that a call sees. Relative paths start at `/workspace`, and writes commit with the result.
final class Vfs {
  Vfs._(this._request);

  final Request _request;

  /// A file's content.
  Future<Uint8List> readBytes(String path) async => decodeBytes(await _request.call('call.read', {'path': path}));

  /// A file's content, as UTF-8.
  Future<String> readString(String path) async => utf8.decode(await readBytes(path));

  /// Makes or replaces a file, or adds to its end.
  Future<void> writeBytes(String path, List<int> content, {bool append = false}) =>
      _write(path, encodeBytes(content), append);

  /// Likewise, with text.
  Future<void> writeString(String path, String content, {bool append = false}) =>
      _write(path, {'text': content}, append);

  /// The names in a folder.
  Future<List<String>> list(String path) async => List.from(await _request.call('call.list', {'path': path}));

  /// What is at [path], or null. A folder's size is 0.
  Future<({bool isFolder, int size})?> stat(String path) async =>
      switch (await _request.call<Object?>('call.stat', {'path': path})) {
        {'file': final int size} => (isFolder: false, size: size),
        'folder' => (isFolder: true, size: 0),
        _ => null,
      };

  /// Removes a file or a folder.
  Future<void> remove(String path) => _request.call('call.remove', {'path': path});

  /// Makes a folder.
  Future<void> createFolder(String path) => _request.call('call.create_folder', {'path': path});

  Future<void> _write(String path, Json content, bool append) =>
      _request.call(append ? 'call.append' : 'call.write', {'path': path, 'content': content});
}
