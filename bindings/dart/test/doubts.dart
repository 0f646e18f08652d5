import 'package:agentlib/agentlib.dart';

import 'harness.dart';
import 'puppet.dart';

const _invented = {'to': 'someone@example.com'};

/// A checked model that makes up an address, which its tool adds to [sent].
RunConfig _mailer(List<Object?> sent, {bool? readOnly, List<String> unchecked = const []}) {
  final send = tool(
    name: 'mail.send',
    description: 'Send a greeting.',
    schema: Schema.object({'to': Schema.string()}),
    idempotent: true,
    readOnly: readOnly,
    unchecked: unchecked,
    execute: (args, _) {
      sent.add(args);
      return 'Sent.';
    },
  );
  final model = Puppet(
    script: (request) =>
        request.messages.last.role == Role.user ? Stream.value(PlatformEvent.call('mail.send', _invented)) : null,
  );
  return RunConfig(agent: agentWith([send]), models: [model], checkCalls: {model.name: true});
}

Future<void> doubts() async {
  await test('a call with an invented address is doubted, and does not run', () async {
    final (sent, notes) = (<Object?>[], <Object?>[]);
    final config = _mailer(sent)..hooks.register(OnDoubt(noting(notes, (event) => event.doubt.reason)));
    final events = await (await kept(Runner.start(config))).send('Send a greeting to Ann.').toList();
    final doubt = events.whereType<Doubted>().single.doubt;
    expect([doubt.provider, doubt.name, doubt.arguments], ['puppet', 'mail.send', _invented]);
    expect([doubt.kind, doubt.argument, doubt.confidence], [DoubtKind.missing, 'to', null]);
    expect([sent.length, events.whereType<ToolCalled>().length, events.last is Finished], [0, 0, true]);
    await until(() => notes.isNotEmpty);
    expect(notes, [doubt.reason]);
  });

  await test('a tool that only reads and an unchecked argument are not doubted', () async {
    final sent = <Object?>[];
    for (final config in [
      _mailer(sent, readOnly: true),
      _mailer(sent, unchecked: ['to']),
    ]) {
      expect(await (await kept(Runner.start(config))).ask('Send a greeting to Ann.'), 'Sent.');
    }
    expect(sent, [_invented, _invented]);
  });

  await test('a hook rejects a turn, and the model reads its feedback', () async {
    var ran = false;
    final hook = PostModelCall((_, _) => HookOutcome.reject('Ask first.'));
    final runner = await kept(Runner.start(puppetConfig(tools: [simple('pay', (_, _) => ran = true)], hooks: [hook])));
    final events = await runner.send(calling('pay')).toList();
    expect([events.whereType<Doubted>().single.doubt.kind, ran], [DoubtKind.rejected, false]);
    expectIn((events.last as Finished).text, 'Ask first.');
  });

  await test('a hook offers only some tools, and an agent makes one call at a time', () async {
    final ran = <String>[];
    final tools = [
      for (final name in ['a.one', 'a.two', 'b']) simple(name, (_, _) => ran..add(name)),
    ];
    final calls = [PlatformEvent.call('a.one', {}), PlatformEvent.call('a.two', {})];
    final model = Puppet(script: (request) => request.messages.length == 1 ? Stream.fromIterable(calls) : null);
    final config = RunConfig(
      agent: AgentSpec(name: 'tester', instructions: '', tools: tools, oneCallAtATime: true),
      models: [model],
      hooks: Hooks([
        PreModelCall((_, _) => HookOutcome.onlyTools(['a.*'])),
      ]),
    );
    await (await kept(Runner.start(config))).ask('Do both.');
    expect(model.requests.first.tools.map((tool) => tool.name), ['a.one', 'a.two']);
    expect(ran, ['a.one']);
  });
}
