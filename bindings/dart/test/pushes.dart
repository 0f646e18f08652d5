import 'dart:convert';
import 'dart:io';
import 'dart:math';

import 'package:agentlib/agentlib.dart';

import 'harness.dart';
import 'puppet.dart';

/// Seals and signs pushes with the command line.
final class Backend {
  Backend._(this._folder, this._key, this.device);

  static Future<Backend> start() async {
    final folder = temporaryFolder();
    return Backend._(folder, await cli(['push', 'keygen', '$folder/key']), await DeviceKey.generate());
  }

  final String _folder, _key;
  final DeviceKey device;
  final fetched = <String>[], outbox = <String>[];

  PushTrust get trust => PushTrust(
    keys: [_key],
    audience: 'phone',
    deviceKeys: [device],
    fetch: (location) {
      fetched.add(location);
      return File('$_folder/$location').readAsBytes();
    },
    pending: () => outbox,
  );

  Future<PushPayload> make(List<String> arguments, {List<String>? reader}) async =>
      PushPayload.tryParse(jsonDecode(await sign(arguments, reader: reader)) as Map)!;

  Future<String> sign(List<String> arguments, {List<String>? reader}) {
    reader ??= ['--to', device.publicKey];
    final common = ['push', 'make', '--key', '$_folder/key', '--audience', 'phone', '--attachments', _folder];
    return cli([...common, ...reader, '--run-id', 'daily', ...arguments]);
  }
}

Future<void> pushes() async {
  await test("a push brings a deferred call's result to a run that is not open, once", () async {
    final (backend, pushed) = (await Backend.start(), <Object?>[]);
    final cfg = puppetConfig(
      tools: [simple('job', (_, _) => throw ToolException.deferred())],
      hooks: [OnPush(noting(pushed, (event) => event.id.isNotEmpty))],
      store: Store(temporaryFolder()),
      runId: 'daily',
      push: backend.trust,
    );
    final first = await kept(Runner.start(cfg));
    final deferred = (await first.send(calling('job')).toList()).whereType<ToolDeferred>().single;
    await first.close();

    final payload = await backend.make(['--result', deferred.id, 'built']);
    final runner = await kept(Runner.resumeFromPush(payload, config: cfg));
    expect([(await runner.transcript()).messages.last.text, ...pushed], ['built', true]);
    await runner.close();
    await expectError(Runner.resumeFromPush(payload, config: cfg), 'push');
  });

  await test('a lost push is caught up on, once', () async {
    final (backend, store) = (await Backend.start(), Store(temporaryFolder()));
    final config = puppetConfig(store: store, push: backend.trust);
    backend.outbox.addAll([
      'garbled',
      await backend.sign(['--message', 'lost']),
    ]);
    final done = await Runner.catchUp(config);
    expect([...done.runs, ...done.unfinished, ...done.problems], ['daily', 'the push is malformed']);
    expect((await Runner.catchUp(config)).runs, <String>[]);
    expect((await store.transcript('daily')).messages.map((message) => message.text), ['lost', 'echo lost']);
  });

  await test('an open run takes a push, whose content is fetched if it is large', () async {
    final (backend, random) = (await Backend.start(), Random(1));
    final config = puppetConfig(store: Store(temporaryFolder()), runId: 'daily', push: backend.trust);
    expect(await Runner.resumeFromPush(await backend.make(['--result', '9.0', 'early']), config: config), null);

    final runner = await kept(Runner.start(config));
    final noise = base64.encode([for (var index = 0; index < 4500; index++) random.nextInt(256)]);
    expect(await runner.receivePush(await backend.make(['--fcm', '--message', noise])), true);
    await runner.wait();
    expect([(await runner.transcript()).messages.last.text == 'echo $noise', backend.fetched.length], [true, 1]);
    await expectError(runner.receivePush(await (await Backend.start()).make(['--message', 'forged'])), 'push');
  });

  await test("a push opens with the device's stored key, or if it is readable, and not on another device", () async {
    final (backend, store, other) = (await Backend.start(), Store(temporaryFolder()), await DeviceKey.generate());
    RunConfig holding(List<DeviceKey> keys) => puppetConfig(
      store: store,
      push: PushTrust(keys: backend.trust.keys, audience: 'phone', deviceKeys: keys),
    );
    final sealed = await backend.make(['--message', 'sealed']);
    await expectError(Runner.resumeFromPush(sealed, config: holding([other])), 'push', Actor.provider);
    await expectError(Runner.resumeFromPush(sealed, config: holding([])), 'push', Actor.app);
    expect(await store.runs(), <RunInfo>[]);

    final stored = await DeviceKey.parse(backend.device.reveal());
    expect(stored.publicKey, backend.device.publicKey);
    await (await Runner.resumeFromPush(sealed, config: holding([other, stored])))!.close();
    final readable = await backend.make(['--message', 'readable'], reader: ['--readable']);
    await (await Runner.resumeFromPush(readable, config: holding([])))!.close();
    final texts = (await store.transcript('daily')).messages.map((message) => message.text);
    expect(texts, ['sealed', 'echo sealed', 'readable', 'echo readable']);
    await expectError(DeviceKey.parse(stored.publicKey), 'config');
  });

  await test('only a push for agentlib is parsed', () async {
    const data = {'agentlib.resume': 'payload'};
    final pushes = <Map<Object?, Object?>?>[
      {'data': data},
      {'data': 'text', 'aps': 1},
      {'agentlib.resume': 1},
      null,
    ];
    expect(pushes.map((push) => PushPayload.tryParse(push) != null), [true, false, false, false]);
  });
}
