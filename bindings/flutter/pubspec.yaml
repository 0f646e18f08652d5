name: agentlib_flutter
description: agentlib for Flutter, with its native library, the app's lifecycle and the phone's own models.
version: 0.1.0
publish_to: none

environment:
  sdk: ^3.8.0
  flutter: ">=3.35.0"

dependencies:
  agentlib:
    path: ../dart
  flutter:
    sdk: flutter

flutter:
  plugin:
    platforms:
      android:
        package: dev.agentlib.flutter
        pluginClass: AgentlibPlugin
      ios:
        pluginClass: AgentlibPlugin
