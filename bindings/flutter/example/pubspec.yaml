name: agentlib_example
description: A chat with an agent that has one tool, and carries on after a kill.
publish_to: none

environment:
  sdk: ^3.8.0

dependencies:
  agentlib_flutter:
    path: ..
  flutter:
    sdk: flutter

flutter:
  uses-material-design: true
