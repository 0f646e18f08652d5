name: agentlib
description: A runtime for tool-using AI agents in phone apps. A run survives the app being killed.
version: 0.1.0
publish_to: none

environment:
  sdk: ^3.8.0
