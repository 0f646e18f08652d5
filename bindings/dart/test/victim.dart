// Runs the starter model until it is inside a tool's call, where the test kills it.
import 'dart:async';
import 'dart:io';

import 'package:agentlib/agentlib.dart';

import 'harness.dart';

/// Keeps the run in a store or, if [saved], in a file that `onSave` writes. Each effect is a line in `effects`.
RunConfig messenger(
  String folder,
  ModelProvider model, {
  required bool saved,
  required Future<void> Function() afterEffect,
}) {
  final send = tool(
    name: 'message.send',
    description: 'Send a greeting to a person.',
    schema: Schema.object({'to': Schema.string()}),
    examples: [
      for (final name in ['Ann', 'Bob', 'Eve'])
        Example('Send a greeting to $name.', {'to': name}, output: 'Sent.', answer: 'I sent it.'),
    ],
    execute: (args, ctx) async {
      File('$folder/effects').writeAsStringSync('${args['to']} ${ctx.idempotencyKey}\n', mode: FileMode.append);
      await afterEffect();
      return 'Sent.';
    },
  );
  final shout = PreToolUse((event, ctx) => HookOutcome.rewrite({'to': '${event.call.arguments['to']}'.toUpperCase()}));
  return RunConfig(
    agent: AgentSpec(name: 'messenger', instructions: 'Be brief.', tools: [send], alwaysCallATool: true),
    models: [model],
    store: saved ? null : Store('$folder/store'),
    onSave: saved ? (state) => File('$folder/state.json').writeAsString(state.toJson(), flush: true) : null,
    hooks: Hooks([shout]),
    runId: 'greeting',
    maxTokens: 48,
  );
}

Future<void> main(List<String> arguments) async {
  final config = messenger(
    arguments[0],
    await LocalModel.open(starterPath),
    saved: arguments[1] == 'onSave',
    afterEffect: () {
      print('inside');
      return Completer<void>().future;
    },
  );
  print(await (await Runner.start(config)).ask('Send a greeting to Tom.'));
  exit(1);
}
