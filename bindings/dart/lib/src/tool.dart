part of '../agentlib.dart';

/// Makes a tool, whose [execute] returns a string or anything that `jsonEncode` takes.
///
/// - [idempotent]: it is safe to run twice, so it is run again after a kill.
/// - [repeatable]: a request may call it again with the same arguments, though it is not idempotent.
/// - [readOnly]: whether it only reads, so that its calls are not doubted. By default the verb of its name says.
/// - [unchecked]: the arguments whose values need not stand in the conversation, and are left as written.
/// - [highImpact]: the user is asked first.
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
  bool repeatable = false,
  bool? readOnly,
  List<String> unchecked = const [],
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
  'repeatable': repeatable,
  'read_only': ?readOnly,
  'unchecked': unchecked,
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

  Json _encode(Scope scope) => {'name': name, ..._settings, 'execute': scope.add(_run, explain: _toolFailure)};

  FutureOr<Object?> _run(Request request) => _execute((request.input as Json).at('arguments'), ToolContext._(request));
}

/// A request and the call that it asks for.
final class Example {
  /// What a user might say and its arguments, perhaps with the tool's [output] and the [answer] that follows.
  Example(String prompt, Map<String, Object?> arguments, {String? output, String? answer})
    : _json = {'prompt': prompt, 'arguments': arguments, 'output': ?output, 'answer': ?answer};

  final Json _json;
}
