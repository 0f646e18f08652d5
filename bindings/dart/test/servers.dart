import 'dart:async';
import 'dart:convert';
import 'dart:io';

import 'package:agentlib/agentlib.dart';

import 'harness.dart';
import 'puppet.dart';

void answer(HttpRequest request, int status) => request.response.statusCode = status;

void reply(HttpRequest request, Object json) => request.response
  ..headers.contentType = ContentType.json
  ..write(jsonEncode(json));

Future<void> servers() async {
  await test('a cloud model asks for credentials, and again when they are turned down', () async {
    final seen = <Object?>[];
    final url = await serve((request, body) async {
      final token = request.headers.value('authorization');
      seen.add('${request.uri.path} $token ${request.headers.value('x-app')} ${(jsonDecode(body) as Map)['user']}');
      if (token != 'Bearer token-2') return answer(request, 401);
      final choice = {
        'index': 0,
        'delta': {'content': 'From the cloud'},
        'finish_reason': 'stop',
      };
      request.response
        ..headers.contentType = ContentType('text', 'event-stream')
        ..write('data: {"choices": [${jsonEncode(choice)}]}\n\ndata: [DONE]\n\n');
    });
    var asked = 0;
    final cloud = CloudModel(
      'openai-chat:mock',
      name: 'cloud',
      allowHttp: true,
      baseUrl: '$url/v1',
      credentials: () async => Credential.bearer('token-${++asked}'),
      headers: {'x-app': 'test'},
      fields: {'user': 'me'},
      thinking: false,
      images: false,
      context: 8000,
      retries: 0,
      idleTimeout: Duration(seconds: 20),
    );
    final config = RunConfig(agent: agentWith([]), models: [Puppet(), cloud], route: ModelRoute.preferCloud());
    expect(await (await kept(Runner.start(config))).ask('hi'), 'From the cloud');
    expect(seen, ['/v1/chat/completions Bearer token-1 test me', '/v1/chat/completions Bearer token-2 test me']);

    for (final model in [
      CloudModel('openai-chat:mock', baseUrl: '$url/v1', apiKey: 'wrong'),
      CloudModel('openai-chat:mock', baseUrl: '$url/v1', credentials: () => Credential.apiKey('wrong')),
    ]) {
      await expectError((await kept(Runner.start(puppetConfig(models: [model])))).ask('hi'), 'bad_credentials');
    }
  });

  await test("an MCP server's tools are offered and called", () async {
    final heads = <String>{};
    final url = await serve((request, body) async {
      heads.add('${request.headers.value('authorization')} ${request.headers.value('x-app')}');
      final message = body.isEmpty ? null : jsonDecode(body) as Map;
      if (message?['id'] == null) return answer(request, message == null ? 405 : 202);
      final result = switch (message) {
        {'method': 'initialize'} => jsonDecode(
          '{"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, '
          '"serverInfo": {"name": "mock", "version": "1"}}',
        ),
        {'method': 'tools/list'} => {
          'tools': [
            for (final name in ['search', 'erase']) {'name': name, 'inputSchema': Schema.object({})},
          ],
        },
        {'method': 'tools/call', 'params': {'name': final String name}} => {
          'content': [
            {'type': 'text', 'text': 'ran $name'},
          ],
        },
        _ => null,
      };
      const unknown = {'code': -32601, 'message': 'no such method'};
      reply(request, {'jsonrpc': '2.0', 'id': message!['id'], result == null ? 'error' : 'result': result ?? unknown});
    });
    final server = McpServer(
      'mail',
      '$url/mcp',
      credentials: () => Credential.bearer('secret'),
      headers: {'x-app': 'test'},
      allow: ['search'],
      harmless: ['search'],
      idempotent: ['search'],
      repeatable: ['search'],
      allowHttp: true,
      highImpact: ['erase'],
      trustAnnotations: true,
      waitForNetwork: true,
      timeout: Duration(seconds: 20),
    );
    final (agent, model) = (AgentSpec(name: 'mailer', instructions: '', mcp: [server]), Puppet());
    final runner = await kept(Runner.start(RunConfig(agent: agent, models: [model], store: Store(temporaryFolder()))));
    expect(await runner.ask(calling('mcp.mail.search')), 'ran search');
    expect(
      [...model.requests.first.tools.map((tool) => tool.name), ...heads],
      ['mcp.mail.search', 'Bearer secret test'],
    );
  });

  await test('a model is pulled with progress, listed and removed', () async {
    final (file, tokens) = (File(starterPath), <String?>{});
    final digest = await Process.run('openssl', ['dgst', '-sha256', '-r', starterPath]);
    final (hash, size) = ('${digest.stdout}'.substring(0, 64), file.lengthSync());
    final url = await serve((request, _) async {
      tokens.add(request.headers.value('authorization'));
      final large = {'oid': hash, 'size': size};
      switch (request.uri.path) {
        case '/api/models/test/starter/revision/main':
          reply(request, {'sha': 'c0ffee'});
        case '/api/models/test/starter/tree/c0ffee':
          reply(request, [
            {'type': 'file', 'path': 'starter-Q8_0.gguf', ...large, 'lfs': large},
          ]);
        case '/test/starter/resolve/c0ffee/starter-Q8_0.gguf':
          await (request.response..contentLength = size).addStream(file.openRead());
        default:
          answer(request, 404);
      }
    });
    final models = Models(folder: temporaryFolder(), endpoint: url, token: 'hub');
    await Device.update(DeviceState(network: Network.metered));
    await expectError(models.pull('hf:test/starter'), 'metered', Actor.user);
    expect(tokens, <String>[]);
    await expectError(models.pull('hf:test/absent', allowMetered: true), 'model');
    final waiting = models.pull(
      'hf:test/starter',
      onlyUnmetered: true,
      cancel: Future.delayed(Duration(milliseconds: 200)),
    );
    await expectError(waiting, 'aborted');
    await Device.update(DeviceState(network: Network.unmetered));

    final progress = <PullProgress>[];
    final pulled = await models.pull('hf:test/starter', quant: 'q8_0', onlyUnmetered: true, onProgress: progress.add);
    final packed = File('${pulled.path}.packed').lengthSync();
    expect([progress.last.stage, progress.last.done, progress.last.total], ['pack', packed, packed]);
    expect([progress.last.waiting, progress.last.resumesIn], [null, null]);
    expect([File(pulled.path).lengthSync(), pulled.missed.length, ...tokens], [size, 0, 'Bearer hub']);
    expect((await models.installed()).map((model) => '${model.path} ${model.bytes}'), ['${pulled.path} $size']);
    expect([await models.remove('hf:test/starter'), await models.remove('hf:test/starter')], [true, false]);

    await expectError(models.choose(memoryBytes: 1 << 30), 'model');
    final failing = models.pull(
      'hf:test/starter',
      onProgress: (_) => throw AgentlibException(ErrorKind('mine'), Actor.app, 'bug'),
    );
    await expectError(failing, 'mine');
  });
}
