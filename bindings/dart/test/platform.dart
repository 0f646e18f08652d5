import 'dart:async';

import 'package:agentlib/agentlib.dart';

import 'harness.dart';
import 'puppet.dart';

Future<void> platform() async {
  await test(
    'a platform model drives a call through the hooks, is blocked in the background, and falls back',
    () async {
      Stream<PlatformEvent> blocked() async* {
        yield PlatformEvent.delta('It is');
        throw PlatformModelException(
          PlatformErrorKind.backgroundUseBlocked,
          'not in front',
          retryAfter: Duration(minutes: 1),
        );
      }

      final phone = Puppet(name: 'phone', script: (request) => request.messages.length > 1 ? blocked() : null);
      final hooks = <Hook>[
        PreToolUse((event, _) => HookOutcome.rewrite({'text': '${event.call.arguments['text']}, Peru'})),
        PostToolUse((event, _) => HookOutcome.replace('${event.result.output}!')),
      ];
      final weather = simple('weather.get', (args, _) => 'Sun in ${args['text']}');
      final config = puppetConfig(
        tools: [weather],
        hooks: hooks,
        models: [
          phone,
          Puppet(name: 'spare'),
        ],
      );
      final runner = await kept(Runner.start(config));
      final events = await runner.send(calling('weather.get', {'text': 'Lima'})).toList();
      expect(events.whereType<Routed>().map((event) => event.provider), ['phone', 'phone', 'spare']);
      expectIn(events.whereType<Routed>().last.reason, 'not in front');
      expect(
        [events.whereType<ToolCalled>().single.call.name, events.whereType<TurnReset>().length],
        ['weather.get', 1],
      );
      expect((events.last as Finished).text, 'Sun in Lima, Peru!');
    },
  );

  await test('a run waits for a platform model until it has changed', () async {
    final model = Puppet()..unavailable = 'still downloading';
    final runner = await kept(Runner.start(puppetConfig(models: [model])));
    expectIn(
      (await runner.send('hi').toList()).whereType<NoProvider>().single.reasons.single.reason,
      'still downloading',
    );
    model.unavailable = null;
    await PlatformModel.changed();
    expect((await runner.events().firstWhere((event) => event is Finished) as Finished).text, 'echo hi');
  });

  await test("a platform model's refusal, fault and cut-off end the request", () async {
    final model = Puppet(
      script: (request) => switch (request.messages.last.text) {
        'refuse' => Stream.error(PlatformModelException(PlatformErrorKind.refused, 'guardrail')),
        'cut' => Stream.fromIterable([PlatformEvent.delta('Half'), PlatformEvent.fromJson('truncated')]),
        'garble' => Stream.value(PlatformEvent.call('tool', Object())),
        _ => throw StateError('bug'),
      },
    );
    final runner = await kept(Runner.start(puppetConfig(models: [model])));
    expect((await runner.send('cut').last as Finished).stop, Stop.maxTokens);
    final refusal = await runner.send('refuse').last as Failed;
    expect([refusal.kind, refusal.actor, refusal.isFinal], [FailureKind.refused, Actor.model, true]);
    expectIn((await runner.send('throw').last as Failed).error, 'bug');
    expectIn((await runner.send('garble').last as Failed).error, 'cannot be written as JSON');
  });

  for (final (name, stop) in [('cancel', (Runner it) => it.cancel()), ('close', (Runner it) => it.close())]) {
    await test("a $name stops a platform model's stream", () async {
      final stopped = Completer<void>();
      final turn = StreamController<PlatformEvent>(onCancel: stopped.complete)..add(PlatformEvent.delta('Once'));
      final runner = await kept(Runner.start(puppetConfig(models: [Puppet(script: (_) => turn.stream)])));
      await runner.send('story').firstWhere((event) => event is TextDelta);
      await stop(runner);
      await stopped.future;
      expect(turn.hasListener, false);
    });
  }
}
