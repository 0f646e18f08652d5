import 'dart:async';

import 'package:agentlib/agentlib.dart';
import 'package:flutter/widgets.dart';

import 'channels.dart';

Future<void>? _firstReport;

/// Reports the battery, power saving, heat, memory and network from now on, and completes after the first report.
Future<void> followDevice() => _firstReport ??= _follow();

Future<void> _follow() {
  final first = Completer<void>();
  void settle() {
    if (!first.isCompleted) first.complete();
  }

  deviceReadings()
      .asyncMap((readings) => Device.update(DeviceState.fromJson(readings as Map<Object?, Object?>)))
      .handleError(report)
      .listen((_) => settle());
  // A channel that cannot be opened sends nothing, and a run does without readings.
  return first.future.timeout(const Duration(seconds: 2), onTimeout: () {});
}

/// Ties a [Runner] to the app.
extension RunnerLifecycle on Runner {
  /// Wires this runner to the app and the device until it closes, or [Following.cancel] is called.
  ///
  /// - [suspendInBackground]: false for a run that an Android foreground service keeps going.
  /// - [deadline]: how long a suspension may take.
  /// - [onError]: gets a failure to suspend, wake or free memory. After one to wake, reopen the run.
  Future<Following> followApp({
    bool suspendInBackground = true,
    Duration deadline = const Duration(seconds: 3),
    void Function(AgentlibException)? onError,
  }) async {
    final observer = _Observer(this, suspendInBackground, deadline, onError ?? report);
    await followDevice();
    return Following._(observer);
  }
}

/// What [RunnerLifecycle.followApp] has wired.
final class Following {
  Following._(this._observer);

  final _Observer _observer;

  /// Stops suspending and waking the run, which stays as it is.
  void cancel() => _observer.cancel();
}

final class _Observer with WidgetsBindingObserver {
  _Observer(this._runner, this._suspends, this._deadline, this._onError) {
    // Only a change counts, since a run that a push has opened in the background is meant to work there.
    _inBackground = _isBackground(_binding.lifecycleState);
    _binding.addObserver(this);
  }

  final _binding = WidgetsFlutterBinding.ensureInitialized();
  final Runner _runner;
  final bool _suspends;
  final Duration _deadline;
  final void Function(AgentlibException) _onError;
  var _inBackground = false;
  var _steps = Future<void>.value();

  // An inactive app is still in sight, as under a permission's dialog.
  static bool _isBackground(AppLifecycleState? state) =>
      state != AppLifecycleState.resumed && state != AppLifecycleState.inactive;

  void cancel() => _binding.removeObserver(this);

  @override
  void didChangeAppLifecycleState(AppLifecycleState state) {
    if (!_suspends || _inBackground == _isBackground(state)) return;
    _inBackground = !_inBackground;
    // iOS must be asked for time at once, and not after the steps that are waiting.
    final step = _inBackground ? _suspension(_hold()) : () => _attempt(_runner.wake);
    // One at a time, so that a wake cannot overtake a suspension.
    _steps = _steps.then((_) => step()).catchError(report);
  }

  @override
  void didHaveMemoryPressure() => unawaited(_attempt(_runner.memoryPressure).catchError(report));

  Future<Object?> _hold() => channel.invokeMethod<Object?>('holdBackground').onError<Object>((error, stack) {
    report(error, stack);
    return null;
  });

  Future<void> Function() _suspension(Future<Object?> held) => () async {
    try {
      await _attempt(() => _runner.suspend(deadline: _deadline));
    } finally {
      if (await held case final token?) await channel.invokeMethod<void>('releaseBackground', token);
    }
  };

  Future<void> _attempt(Future<void> Function() step) async {
    try {
      await step();
    } on AgentlibException catch (error) {
      _runner.isClosed ? cancel() : _onError(error);
    }
  }
}
