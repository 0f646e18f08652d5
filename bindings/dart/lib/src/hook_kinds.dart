part of '../agentlib.dart';

/// Fires when a [Runner] opens a run, new or resumed.
final class OnRunStart extends _EventHook<RunStartEvent> {
  /// Only watches.
  OnRunStart(super.handle, {super.timeout}) : super(kind: 'OnRunStart');
}

/// Fires before a message is committed.
final class OnUserMessage extends _EventHook<MessageEvent> {
  /// Heeds `deny` and `replace`.
  OnUserMessage(super.handle, {super.timeout, super.watchOnly}) : super(kind: 'OnUserMessage');
}

/// Fires after a request has finished or failed.
final class OnRunEnd extends _EventHook<RunEndEvent> {
  /// Only watches.
  OnRunEnd(super.handle, {super.timeout}) : super(kind: 'OnRunEnd');
}

/// Fires when a model is chosen for a turn.
final class OnRoute extends _EventHook<RouteEvent> {
  /// Heeds `deny`, on which another is chosen.
  OnRoute(super.handle, {super.timeout, super.watchOnly}) : super(kind: 'OnRoute');
}

/// Fires before a model is asked.
final class PreModelCall extends _EventHook<ModelCallEvent> {
  /// Heeds `deny`, on which the request fails, and `onlyTools`.
  PreModelCall(super.handle, {super.timeout, super.watchOnly}) : super(kind: 'PreModelCall');
}

/// Fires after a turn, before its calls run.
final class PostModelCall extends _EventHook<MessageEvent> {
  /// Heeds `deny` and `reject`.
  PostModelCall(super.handle, {super.timeout, super.watchOnly}) : super(kind: 'PostModelCall');
}

/// Fires when a call is doubted, and so does not run.
final class OnDoubt extends _EventHook<DoubtEvent> {
  /// Only watches.
  OnDoubt(super.handle, {super.timeout}) : super(kind: 'OnDoubt');
}

/// Fires before a compaction.
final class PreCompact extends _EventHook<CompactEvent> {
  /// Heeds `deny`, and `replace` with a summary.
  PreCompact(super.handle, {super.timeout, super.watchOnly}) : super(kind: 'PreCompact');
}

/// Fires before a valid call.
final class PreToolUse extends _EventHook<ToolUseEvent> {
  /// Heeds `deny`, `rewrite` and `ask`.
  PreToolUse(super.handle, {super.tools, super.timeout, super.watchOnly}) : super(kind: 'PreToolUse');
}

/// Fires before a success is committed.
final class PostToolUse extends _EventHook<ToolResultEvent> {
  /// Heeds `replace`, and `deny`, on which the output is withheld.
  PostToolUse(super.handle, {super.tools, super.timeout, super.watchOnly}) : super(kind: 'PostToolUse');
}

/// Fires before an error result is committed.
final class OnToolError extends _EventHook<ToolResultEvent> {
  /// Heeds `replace`, and `deny`, on which the output is withheld.
  OnToolError(super.handle, {super.tools, super.timeout, super.watchOnly}) : super(kind: 'OnToolError');
}

/// Fires when a call that is not idempotent was cut off.
final class OnUnknownOutcome extends _EventHook<UnknownOutcomeEvent> {
  /// Heeds `succeeded` and `failed`.
  OnUnknownOutcome(super.handle, {super.tools, super.timeout, super.watchOnly}) : super(kind: 'OnUnknownOutcome');
}

/// Fires after a snapshot.
final class OnSnapshot extends _EventHook<SnapshotEvent> {
  /// Only watches.
  OnSnapshot(super.handle, {super.timeout}) : super(kind: 'OnSnapshot');
}

/// Fires when a sub-agent takes up a call.
final class OnSubagentStart extends _EventHook<SubagentStartEvent> {
  /// Only watches.
  OnSubagentStart(super.handle, {super.tools, super.timeout}) : super(kind: 'OnSubagentStart');
}

/// Fires when a sub-agent's call has its result.
final class OnSubagentEnd extends _EventHook<SubagentEndEvent> {
  /// Only watches.
  OnSubagentEnd(super.handle, {super.tools, super.timeout}) : super(kind: 'OnSubagentEnd');
}

/// Fires in [Runner.suspend], once the run is committed.
final class OnSuspend extends _EventHook<LifecycleEvent> {
  /// Only watches.
  OnSuspend(super.handle, {super.timeout}) : super(kind: 'OnSuspend');
}

/// Fires in [Runner.wake], and never on a cold start.
final class OnResume extends _EventHook<LifecycleEvent> {
  /// Only watches.
  OnResume(super.handle, {super.timeout}) : super(kind: 'OnResume');
}

/// Fires once each time the charge falls to [RunConfig.lowBatteryPercent].
final class OnLowBattery extends _EventHook<LowBatteryEvent> {
  /// Only watches.
  OnLowBattery(super.handle, {super.timeout}) : super(kind: 'OnLowBattery');
}

/// Fires when the connection changes.
final class OnNetworkChange extends _EventHook<NetworkEvent> {
  /// Only watches.
  OnNetworkChange(super.handle, {super.timeout}) : super(kind: 'OnNetworkChange');
}

/// Fires in [Runner.memoryPressure], once the model is freed.
final class OnMemoryPressure extends _EventHook<LifecycleEvent> {
  /// Only watches.
  OnMemoryPressure(super.handle, {super.timeout}) : super(kind: 'OnMemoryPressure');
}

/// Fires when the heat changes.
final class OnThermalChange extends _EventHook<ThermalEvent> {
  /// Only watches.
  OnThermalChange(super.handle, {super.timeout}) : super(kind: 'OnThermalChange');
}

/// Fires when a push has taken effect.
final class OnPush extends _EventHook<PushEvent> {
  /// Only watches.
  OnPush(super.handle, {super.timeout}) : super(kind: 'OnPush');
}
