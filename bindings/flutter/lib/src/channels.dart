import 'package:flutter/services.dart';
import 'package:flutter/widgets.dart';

/// The calls to and from the plugin's native side. They may be made before `runApp`.
MethodChannel get channel {
  WidgetsFlutterBinding.ensureInitialized();
  return const MethodChannel('agentlib');
}

/// The device's readings, at once and then at each change.
Stream<Object?> deviceReadings() {
  WidgetsFlutterBinding.ensureInitialized();
  return const EventChannel('agentlib/device').receiveBroadcastStream();
}

/// Reports a failure that no caller awaits.
void report(Object error, [StackTrace? stack]) =>
    FlutterError.reportError(FlutterErrorDetails(exception: error, stack: stack, library: 'agentlib'));
