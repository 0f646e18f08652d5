// Search, memory, pictures and speech, on real models.
import 'dart:io';

import 'package:agentlib/agentlib.dart';

import 'harness.dart';

Future<String> _pulled(String name) async => (await Models().pull(name, allowMetered: true)).path;

Future<void> senses() async {
  await test('a folder is searched by meaning, and facts are kept', () async {
    final (folder, store) = (temporaryFolder(), Store(temporaryFolder()));
    File('$folder/car.md').writeAsStringSync('The tyres need air.');
    File('$folder/teeth.md').writeAsStringSync('Dentist on Monday.');
    final (embedder, english) = (await _pulled('minilm-multilingual'), await _pulled('mpnet-base'));
    final index = FolderIndex(folder: folder, embedder: embedder, english: english, store: store);
    expect((await index.update()).embedded, 2);
    expect([(await index.query('vehicle')).first.path, (await index.search('tooth')).first.line], ['/car.md', 1]);

    final id = await store.editFact('a', await store.addFact('a', 'I live in Graz'), 'I live in Linz');
    expect((await store.facts('a')).single.text, 'I live in Linz');
    expect([await store.deleteFact('a', id), await store.deleteFact('a', id)], [true, false]);
  });

  await test('a model reads a picture, within the budget', () async {
    final model = await LocalModel.open(await _pulled('smolvlm-256m'), pictureSize: 512);
    cleanUp(model.close);
    const agent = AgentSpec(name: 'viewer', instructions: '');
    final runner = await kept(Runner.start(RunConfig(agent: agent, models: [model])));
    expectIn(await runner.ask('Read the list.', images: [ImagePart('image/*', sample('list.png'))]), 'apples');
    await Models.setMemoryBudget(1);
    cleanUp(() => Models.setMemoryBudget(null));
    await expectError(Transcriber(await _pulled('whisper-tiny')).transcribe(sample('5.mp3')), 'model');
  });

  await test('a recording and a microphone are heard', () async {
    final (transcriber, partial) = (Transcriber(await _pulled('whisper-tiny'), language: 'en'), <SpokenText>[]);
    expectIn((await transcriber.transcribe(sample('note.m4a'), onProgress: partial.add)).text, 'lunch');
    expect(partial.last.language, 'en');
    final microphone = await transcriber.listen(16000);
    await microphone.push(sample('note.wav').sublist(44));
    expectIn((await microphone.finish()).text, 'lunch');
  });

  await test('a voice note makes the starter model call a tool, which may attach a picture', () async {
    final model = await LocalModel.open(starterPath);
    cleanUp(model.close);
    final camera = tool(
      name: 'camera',
      description: 'Take a photo.',
      schema: Schema.object({}),
      idempotent: true,
      execute: (args, ctx) => ctx.attachPicture(sample('flag.png')).then((_) => 'Taken.'),
    );
    final config = RunConfig(
      agent: AgentSpec(name: 'a', instructions: '', tools: [camera], alwaysCallATool: true),
      models: [model],
      transcriber: Transcriber(await _pulled('whisper-tiny')),
      maxTurns: 1,
    );
    final runner = await kept(Runner.start(config));
    final events = await runner.send('', audio: sample('5.mp3'), context: 'At home.').toList();
    expectIn(events.whereType<Transcribed>().single.text, 'timer');
    expect(events.whereType<ToolResult>().single.output, 'Taken.');
    final asked = (await runner.transcript()).messages.first;
    expect([asked.text, asked.audio], ['Set a timer for 25 minutes.', sample('5.mp3')]);
  });
}
