import 'dart:async';
import 'dart:isolate';

import 'package:agentlib/agentlib.dart';

import 'harness.dart';
import 'puppet.dart';

/// Opens a run of the store, and stays inside a call that is not idempotent.
Future<void> _hold((String, SendPort) message) async {
  final (folder, port) = message;
  final stuck = simple('pay', idempotent: false, (_, _) {
    port.send('inside');
    return Completer<void>().future;
  });
  await (await Runner.start(puppetConfig(tools: [stuck], store: Store(folder), runId: 'held'))).ask(calling('pay'));
}

Future<String> _takeOver(String folder) => Isolate.run(() async {
  final runner = await Runner.reopen('shared', config: puppetConfig(store: Store(folder), takeOver: true));
  final answer = await runner.ask('second');
  await runner.close();
  return answer;
});

Future<void> isolates() async {
  await test('a second isolate takes a run over', () async {
    final config = puppetConfig(store: Store(temporaryFolder()), runId: 'shared');
    final first = await Runner.start(config);
    await first.ask('first');
    expect(await _takeOver(config.store!.folder), 'echo second');
    await expectError(first.ask('third'), 'superseded');
    await expectError(first.close(), 'superseded');
    final again = await kept(Runner.reopen('shared', config: config));
    final texts = (await again.transcript()).messages.map((message) => message.text);
    expect(texts, ['first', 'echo first', 'second', 'echo second']);
  });

  await test('a killed isolate lets go of its run, whose call is not repeated', () async {
    final (folder, port) = (temporaryFolder(), ReceivePort());
    final news = StreamIterator(port);
    cleanUp(news.cancel);
    final isolate = await Isolate.spawn(_hold, (folder, port.sendPort), onExit: port.sendPort);
    await news.moveNext();
    expect(news.current, 'inside');

    var repeats = 0;
    final config = puppetConfig(tools: [simple('pay', (_, _) => repeats++, idempotent: false)], store: Store(folder));
    await expectError(Runner.reopen('held', config: config), 'owned');
    isolate.kill(priority: Isolate.immediate);
    await news.moveNext();
    Runner? runner;
    // The library's threads close the run a moment after the isolate has ended.
    await until(() async {
      try {
        runner = await kept(Runner.reopen('held', config: config));
      } on AgentlibException catch (error) {
        expect(error.kind, 'owned');
      }
      return runner != null;
    });
    final unknown = await runner!.events().firstWhere((event) => event is OutcomeUnknown) as OutcomeUnknown;
    expect([unknown.name, await runner!.wait(), repeats], ['pay', RunStatus.idle, 0]);
  });
}
