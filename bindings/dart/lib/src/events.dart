part of '../agentlib.dart';

/// Something that happened in a run. Later releases may add more, so a `switch` needs a default.
final class RunEvent extends _Record {
  RunEvent._(super.json);

  factory RunEvent._read(Json json) => switch (json['type']) {
    'user_message' => UserMessage._(json),
    'routed' => Routed._(json),
    'no_provider' => NoProvider._(json),
    'text_delta' => TextDelta._(json),
    'reasoning_delta' => ReasoningDelta._(json),
    'turn_reset' => TurnReset._(json),
    'compacted' => Compacted._(json),
    'tool_called' => ToolCalled._(json),
    'doubted' => Doubted._(json),
    'tool_result' => ToolResult._(json),
    'question' => Question._(json),
    'tool_deferred' => ToolDeferred._(json),
    'tool_parked' => ToolParked._(json),
    'tool_source_failed' => ToolSourceFailed._(json),
    'outcome_unknown' => OutcomeUnknown._(json),
    'outcome_settled' => OutcomeSettled._(json),
    'hook_failed' => HookFailed._(json),
    'transcript_replaced' => TranscriptReplaced._(json),
    'resumed' => Resumed._(json),
    'paused' => Paused._(json),
    'handed_over' => HandedOver._(json),
    'finished' => Finished._(json),
    'failed' => Failed._(json),
    _ => RunEvent._(json),
  };

  /// The place just after it for [Runner.events], if it came from a stream.
  String? get cursor => _json.at('cursor');

  /// Whether the run now waits for the app: it finished, failed, paused or moved.
  bool get isFinal => this is Finished || this is Failed || this is Paused || this is HandedOver;

  /// All its fields.
  Map<String, Object?> toJson() => _json;
}

/// The user said something.
final class UserMessage extends RunEvent {
  UserMessage._(super.json) : super._();

  /// The message's text.
  String get text => _json.at('text');
}

/// A model was chosen for a turn.
final class Routed extends RunEvent {
  Routed._(super.json) : super._();

  /// Its name.
  String get provider => _json.at('provider');

  /// Why it was chosen.
  String get reason => _json.at('reason');
}

/// No model can serve the turn now, and [Paused] follows.
final class NoProvider extends RunEvent {
  NoProvider._(super.json) : super._();

  /// What stands in the way of each.
  List<Obstacle> get reasons => listOf(_json['reasons'], Obstacle._);
}

/// More of the answer.
final class TextDelta extends RunEvent {
  TextDelta._(super.json) : super._();

  /// The new text.
  String get text => _json.at('text');
}

/// More of the model's thinking.
final class ReasoningDelta extends RunEvent {
  ReasoningDelta._(super.json) : super._();

  /// The new text.
  String get text => _json.at('text');
}

/// Discard the deltas of the turn in progress.
final class TurnReset extends RunEvent {
  TurnReset._(super.json) : super._();
}

/// The model is shown less of the conversation from now on.
final class Compacted extends RunEvent {
  Compacted._(super.json) : super._();

  /// How many of the transcript's first messages [summary] stands for.
  int get summarized => _json.at('summarized');

  /// What the model reads in their place.
  String get summary => _json.at('summary');

  /// The model that has just written it, if one has.
  String? get provider => _json.at('provider');

  /// What asking for it cost.
  Usage get usage => Usage._(_json.at('usage'));
}

/// The model or a tool made a call, and exactly one [ToolResult] follows.
final class ToolCalled extends RunEvent {
  ToolCalled._(super.json) : super._();

  /// The call.
  ToolCall get call => ToolCall._(_json);
}

/// The model made a call that was not run. It has no id, and gets no result.
final class Doubted extends RunEvent {
  Doubted._(super.json) : super._();

  /// The call, and what speaks against it.
  Doubt get doubt => Doubt._(_json);
}

/// What came of a call. Messages and hooks carry it too.
final class ToolResult extends RunEvent {
  ToolResult._(super.json) : super._();

  /// The call's id.
  String get id => _json.at('id');

  /// What the model reads.
  String get output => _json.at('output');

  /// Whether it failed, was refused, or has an unknown outcome.
  bool get isError => _json.at('is_error');
}

/// A call waits for [Runner.answer], or if it has a [form] for [Runner.answerForm].
final class Question extends RunEvent {
  Question._(super.json) : super._();

  /// The call.
  ToolCall get call => ToolCall._(_json);

  /// What to ask the user.
  String get text => _json.at('question');

  /// The call may repeat an effect, or its tool asks, so only the user may say yes, and never a rule of the app's.
  bool get needsUser => _json.at('needs_user');

  /// The JSON Schema of the values that the tool asks for, which is a flat object.
  Map<String, Object?>? get form => _json.at('form');

  /// A page that the tool asks the user to visit. Show it, open it only if they agree, and say yes once they are back.
  String? get url => _json.at('url');
}

/// A call waits for [Runner.supplyResult] or a push.
final class ToolDeferred extends RunEvent {
  ToolDeferred._(super.json) : super._();

  /// The call's id.
  String get id => _json.at('id');
}

/// A call never left the device, and runs when the network changes or on [Runner.retry].
final class ToolParked extends RunEvent {
  ToolParked._(super.json) : super._();

  /// The call's id.
  String get id => _json.at('id');

  /// What stood in its way.
  String get reason => _json.at('reason');
}

/// A server's tools or some skills could not be listed, and the run goes on without them.
final class ToolSourceFailed extends RunEvent {
  ToolSourceFailed._(super.json) : super._();

  /// Its name.
  String get source => _json.at('source');

  /// The cause.
  String get error => _json.at('error');
}

/// A call was cut off, and may or may not have taken effect.
final class OutcomeUnknown extends RunEvent {
  OutcomeUnknown._(super.json) : super._();

  /// The call's id.
  String get id => _json.at('id');

  /// Its tool.
  String get name => _json.at('name');
}

/// A call whose outcome was unknown has its true result.
final class OutcomeSettled extends RunEvent {
  OutcomeSettled._(super.json) : super._();

  /// That result.
  ToolResult get result => ToolResult._(_json);
}

/// A hook threw or timed out.
final class HookFailed extends RunEvent {
  HookFailed._(super.json) : super._();

  /// Its kind, such as `PreToolUse`.
  String get hook => _json.at('hook');

  /// The cause.
  String get error => _json.at('error');
}

/// The transcript was reverted or imported, so read it again.
final class TranscriptReplaced extends RunEvent {
  TranscriptReplaced._(super.json) : super._();
}

/// What follows comes from a new process, which took up unfinished work.
final class Resumed extends RunEvent {
  Resumed._(super.json) : super._();
}

/// Nothing more happens until a question is answered, a result supplied, or a model or a network found.
final class Paused extends RunEvent {
  Paused._(super.json) : super._();
}

/// The run now belongs to another device.
final class HandedOver extends RunEvent {
  HandedOver._(super.json) : super._();
}

/// The user's message has been dealt with.
final class Finished extends RunEvent {
  Finished._(super.json) : super._();

  /// Why it ended.
  Stop get stop => _json.at('stop');

  /// The text of the last turn.
  String get text => _json.at('text');

  /// All model calls since the user's message.
  Usage get usage => Usage._(_json.at('usage'));
}

/// The user's message could not be dealt with.
final class Failed extends RunEvent {
  Failed._(super.json) : super._();

  /// The cause.
  String get error => _json.at('error');

  /// Its kind.
  FailureKind get kind => _json.at('kind');

  /// Who must act.
  Actor get actor => _json.at('actor');
}
