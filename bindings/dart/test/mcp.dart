import 'dart:convert';
import 'dart:io';

import 'package:agentlib/agentlib.dart';

import 'harness.dart';
import 'puppet.dart';
import 'servers.dart';

/// A server that wants a sign-in, has a note, and asks a question for its tool `book`.
Future<String> protectedServer() => serve((request, body) async {
  final origin = request.requestedUri.origin;
  switch (request.uri.path) {
    case '/.well-known/oauth-authorization-server':
      return reply(request, {
        'issuer': origin,
        'authorization_endpoint': '$origin/authorize',
        'token_endpoint': '$origin/token',
        'code_challenge_methods_supported': ['S256'],
      });
    case '/token':
      return reply(request, {'access_token': 'for-${Uri.splitQueryString(body)['code']}', 'token_type': 'bearer'});
    case != '/mcp':
      return answer(request, 404);
  }
  if (request.headers.value('authorization') != 'Bearer for-app-diary') return answer(request, 401);
  final message = body.isEmpty ? null : jsonDecode(body) as Map;
  if (message?['id'] == null) return answer(request, message == null ? 405 : 202);
  const form = '{"type": "object", "properties": {"seats": {"type": "integer"}}, "required": ["seats"]}';
  final result = switch (message) {
    {'method': 'initialize'} =>
      '{"protocolVersion": "2025-11-25", "capabilities": {"tools": {}, "resources": {}}, '
          '"serverInfo": {"name": "mock", "version": "1"}}',
    {'method': 'tools/list'} => '{"tools": [{"name": "book"}]}',
    {'method': 'resources/list'} => '{"resources": [{"uri": "notes://plan"}]}',
    {'method': 'resources/read'} => '{"contents": [{"text": "Dine at eight."}]}',
    {'params': {'inputResponses': {'table': {'content': {'seats': final int seats}}}}} =>
      '{"content": [{"type": "text", "text": "booked $seats"}]}',
    {'method': 'tools/call'} =>
      '{"resultType": "input_required", "inputRequests": {"table": {"method": "elicitation/create", '
          '"params": {"message": "For how many?", "requestedSchema": $form}}}}',
    _ => null,
  };
  if (result == null) return answer(request, 400);
  reply(request, {'jsonrpc': '2.0', 'id': message!['id'], 'result': jsonDecode(result)});
});

Future<void> mcp() async {
  await test('an MCP server has the user sign in, shows its resources, and asks a question', () async {
    final url = await protectedServer();
    var (stored, visits, agrees) = (null as String?, 0, false);
    final oauth = OAuth(
      redirectUri: 'diary://back',
      browser: (page) {
        visits++;
        if (!agrees) throw const HttpException('the sheet was closed');
        final asked = Uri.parse(page).queryParameters;
        return '${asked['redirect_uri']}?code=${asked['client_id']}-${asked['scope']}&state=${asked['state']}';
      },
      store: TokenStore(load: () => stored, save: (text) => stored = text),
      clientName: 'Diary',
      clientId: 'app',
      clientSecret: 'of-the-app',
      clientMetadataUrl: 'https://diary.example/client.json',
      issuer: url,
      scopes: ['diary'],
    );
    final server = McpServer(
      'inn',
      '$url/mcp',
      oauth: oauth,
      allow: ['book'],
      harmless: ['book'],
      resources: true,
      readOnly: ['menu'],
      unchecked: {
        'book': ['name'],
      },
      examples: {
        'book': [Example('Book a table.', {})],
      },
    );
    await expectError(server.signIn(), 'bad_credentials');
    agrees = true;
    await server.signIn();

    final agent = AgentSpec(name: 'diner', instructions: '', sh: Sh(), mcp: [server]);
    final config = RunConfig(agent: agent, models: [Puppet()], store: Store(temporaryFolder()));
    final first = await kept(Runner.open('dinner', config: config));
    expect(await first.ask(calling('sh', {'script': 'cat /mcp/inn/notes/plan'})), 'Dine at eight.');
    await expectError(first.ask(calling('mcp.inn.book')), 'paused');
    await first.close();

    final runner = await kept(Runner.reopen('dinner', config: config));
    final question = (await runner.questions()).single;
    expect(
      [question.form!['required'], question.url, question.needsUser],
      [
        ['seats'],
        null,
        true,
      ],
    );
    await expectError(runner.answerForm(question.call.id, {'seats': 'two'}), 'refused', Actor.user);
    await runner.answerForm(question.call.id, {'seats': 2});
    expect([await runner.reply(), visits], ['booked 2', 2]);
  });
}
