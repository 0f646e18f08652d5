part of '../agentlib.dart';

/// Fires when a [Runner] opens a run, new or resumed.
final class OnRunStart extends EventHook<RunStartEvent> {
  /// Only watches.
  OnRunStart(super.handle, {super.timeLimit}) : super._(kind: 'OnRunStart');
}

/// Fires before a message is committed.
final class OnUserMessage extends EventHook<MessageEvent> {
  /// Heeds `deny` and `replace`.
  OnUserMessage(super.handle, {super.timeLimit}) : super._(kind: 'OnUserMessage');
}

/// Fires after a request has finished or failed.
final class OnRunEnd extends EventHook<RunEndEvent> {
  /// Only watches.
  OnRunEnd(super.handle, {super.timeLimit}) : super._(kind: 'OnRunEnd');
}

/// Fires when a model is chosen for a turn.
final class OnRoute extends EventHook<RouteEvent> {
  /// Heeds `deny`, on which another is chosen.
  OnRoute(super.handle, {super.timeLimit}) : super._(kind: 'OnRoute');
}

/// Fires before a model is asked.
final class PreModelCall extends EventHook<ModelCallEvent> {
  /// Heeds `deny`, on which the request fails.
  PreModelCall(super.handle, {super.timeLimit}) : super._(kind: 'PreModelCall');
}

/// Fires after a turn, before its calls run.
final class PostModelCall extends EventHook<MessageEvent> {
  /// Heeds `deny`.
  PostModelCall(super.handle, {super.timeLimit}) : super._(kind: 'PostModelCall');
}

/// Fires before a compaction.
final class PreCompact extends EventHook<CompactEvent> {
  /// Heeds `deny`, and `replace` with a summary.
  PreCompact(super.handle, {super.timeLimit}) : super._(kind: 'PreCompact');
}

/// Fires before a valid call, which is denied if it throws or times out.
final class PreToolUse extends EventHook<ToolUseEvent> {
  /// Heeds `deny`, `rewrite` and `ask`.
  PreToolUse(super.handle, {super.tools, super.timeLimit}) : super._(kind: 'PreToolUse');
}

/// Fires before a success is committed.
final class PostToolUse extends EventHook<ToolResultEvent> {
  /// Heeds `replace`.
  PostToolUse(super.handle, {super.tools, super.timeLimit}) : super._(kind: 'PostToolUse');
}

/// Fires before an error result is committed.
final class OnToolError extends EventHook<ToolResultEvent> {
  /// Heeds `replace`.
  OnToolError(super.handle, {super.tools, super.timeLimit}) : super._(kind: 'OnToolError');
}

/// Fires when a call that is not idempotent was cut off.
final class OnUnknownOutcome extends EventHook<UnknownOutcomeEvent> {
  /// Heeds `succeeded` and `failed`.
  OnUnknownOutcome(super.handle, {super.tools, super.timeLimit}) : super._(kind: 'OnUnknownOutcome');
}

/// Fires after a snapshot.
final class OnSnapshot extends EventHook<SnapshotEvent> {
  /// Only watches.
  OnSnapshot(super.handle, {super.timeLimit}) : super._(kind: 'OnSnapshot');
}

/// Fires when a sub-agent takes up a call.
final class OnSubagentStart extends EventHook<SubagentStartEvent> {
  /// Only watches.
  OnSubagentStart(super.handle, {super.tools, super.timeLimit}) : super._(kind: 'OnSubagentStart');
}

/// Fires when a sub-agent's call has its result.
final class OnSubagentEnd extends EventHook<SubagentEndEvent> {
  /// Only watches.
  OnSubagentEnd(super.handle, {super.tools, super.timeLimit}) : super._(kind: 'OnSubagentEnd');
}

/// Fires in [Runner.suspend], once the run is committed.
final class OnSuspend extends EventHook<LifecycleEvent> {
  /// Only watches.
  OnSuspend(super.handle, {super.timeLimit}) : super._(kind: 'OnSuspend');
}

/// Fires in [Runner.wake], and never on a cold start.
final class OnResume extends EventHook<LifecycleEvent> {
  /// Only watches.
  OnResume(super.handle, {super.timeLimit}) : super._(kind: 'OnResume');
}

/// Fires once each time the charge falls to [RunConfig.lowBatteryPercent].
final class OnLowBattery extends EventHook<LowBatteryEvent> {
  /// Only watches.
  OnLowBattery(super.handle, {super.timeLimit}) : super._(kind: 'OnLowBattery');
}

/// Fires when the connection changes.
final class OnNetworkChange extends EventHook<NetworkEvent> {
  /// Only watches.
  OnNetworkChange(super.handle, {super.timeLimit}) : super._(kind: 'OnNetworkChange');
}

/// Fires in [Runner.memoryPressure], once the model is freed.
final class OnMemoryPressure extends EventHook<LifecycleEvent> {
  /// Only watches.
  OnMemoryPressure(super.handle, {super.timeLimit}) : super._(kind: 'OnMemoryPressure');
}

/// Fires when the heat changes.
final class OnThermalChange extends EventHook<ThermalEvent> {
  /// Only watches.
  OnThermalChange(super.handle, {super.timeLimit}) : super._(kind: 'OnThermalChange');
}

/// Fires when a push has taken effect.
final class OnPush extends EventHook<PushEvent> {
  /// Only watches.
  OnPush(super.handle, {super.timeLimit}) : super._(kind: 'OnPush');
}
