import 'dart:async';

import 'package:agentlib/agentlib.dart';
import 'package:agentlib/src/bridge.dart';

import 'harness.dart';
import 'puppet.dart';

/// A runner whose request stays in its tool, and the answer that it owes.
Future<(Runner, Future<String>, ToolContext)> _stuck() async {
  final inside = Completer<ToolContext>();
  final stuck = simple('stuck', (_, ctx) {
    inside.complete(ctx);
    return ctx.cancelled;
  });
  final runner = await kept(Runner.start(puppetConfig(tools: [stuck])));
  return (runner, runner.ask(calling('stuck'))..ignore(), await inside.future);
}

Future<void> closing() async {
  await test('closing twice is harmless, and any other use after it is an error', () async {
    final (runner, answer, context) = await _stuck();
    await Future.wait([runner.close(), runner.close()]);
    await runner.close();
    expect([runner.isClosed, context.isCancelled, Bridge.current.callbackCount], [true, true, 0]);
    await expectError(answer, 'closed');
    await expectError(runner.ask('hi'), 'closed', Actor.app);
    await expectError(runner.send('hi').toList(), 'closed');
    await expectError(runner.events().toList(), 'closed');
    await expectError(runner.suspend(), 'closed');
    await expectError(context.vfs.list('/'), 'closed');
  });

  await test('a tool can close its own runner', () async {
    late Runner runner;
    runner = await Runner.start(puppetConfig(tools: [simple('quit', (_, _) => runner.close())]));
    await expectError(runner.ask(calling('quit')), 'closed');
    await runner.close();
  });

  await test('a run that fails to open leaves no callback', () async {
    final twin = simple('twin', (_, _) => '');
    await expectError(Runner.start(puppetConfig(tools: [twin, twin])), 'config', Actor.app);
    final odd = tool(name: 'odd', description: '', schema: Schema.fromJson({'a': Object()}), execute: (_, _) => '');
    await expectError(Runner.start(puppetConfig(tools: [odd])), 'invalid');
    await expectError(Runner.start(RunConfig(agent: agentWith([]), models: [Puppet()], maxTurns: -1)), 'invalid');
    expect(Bridge.current.callbackCount, 0);
  });

  await test('a save that fails stops the run before the effect', () async {
    var ran = false;
    final config = RunConfig(
      agent: agentWith([simple('pay', (_, _) => ran = true, idempotent: false)]),
      models: [Puppet()],
      onSave: (state) async => throw Exception('disk full'),
    );
    final runner = await Runner.start(config);
    await expectError(runner.ask(calling('pay')), 'store');
    await expectError(runner.close(), 'store');
    expect(ran, false);
  });

  await test('pending commands fail when the bridge closes, and the next use opens another', () async {
    final (runner, answer, context) = await _stuck();
    final events = runner.events().toList()..ignore();
    await runner.status();
    Bridge.current.close();
    await expectError(answer, 'closed');
    await expectError(events, 'closed');
    expect([runner.isClosed, context.isCancelled], [true, true]);
    expect(await (await kept(Runner.start(puppetConfig()))).ask('hi'), 'echo hi');
  });
}
