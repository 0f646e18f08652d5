part of '../agentlib.dart';

/// A Model Context Protocol server, whose tools appear as `mcp.NAME.TOOL`, and its resources under `/mcp/NAME`.
final class McpServer {
  /// The server at an `http`, `https`, `ws` or `wss` [url]. Lists name tools as the server does.
  ///
  /// - [credentials]: asked before the first request, and once more after each 401.
  /// - [oauth]: has the user sign in, in place of [credentials].
  /// - [allow]: the only tools to offer.
  /// - [resources]: whether tools can read its resources. They can unless [allow] is given.
  /// - [harmless]: the tools that run without a question. The user is asked about all others.
  /// - [idempotent], [repeatable], [highImpact]: the tools that are so, as for a [tool].
  /// - [readOnly]: the tools that only read, so that their calls are not doubted. By default the server's hint says.
  /// - [unchecked]: for each tool, the arguments whose values need not stand in the conversation.
  /// - [examples]: for each tool, examples that help a small model to choose and to call it.
  /// - [trustAnnotations]: takes the server's word for which are harmless or idempotent.
  /// - [allowHttp]: allows `http` and `ws` beyond loopback, where others can read everything.
  /// - [waitForNetwork]: a call that never left pauses the run.
  /// - [timeout]: the time limit of a call.
  McpServer(
    String name,
    String url, {
    FutureOr<Credential> Function()? credentials,
    OAuth? oauth,
    Map<String, String>? headers,
    List<String>? allow,
    bool? resources,
    List<String>? harmless,
    List<String>? idempotent,
    List<String>? repeatable,
    List<String>? highImpact,
    List<String>? readOnly,
    Map<String, List<String>>? unchecked,
    Map<String, List<Example>>? examples,
    bool trustAnnotations = false,
    bool allowHttp = false,
    bool waitForNetwork = false,
    Duration? timeout,
  }) : _encode = ((scope) => {
         'name': name,
         'url': url,
         'credentials': ?Credential._callback(scope, credentials),
         'oauth': ?oauth?._encode(scope),
         'resources': ?resources,
         'headers': ?headers,
         'allow': ?allow,
         'harmless': ?harmless,
         'idempotent': ?idempotent,
         'repeatable': ?repeatable,
         'high_impact': ?highImpact,
         'read_only': ?readOnly,
         'unchecked': ?unchecked,
         'examples': ?examples?.map((tool, all) => MapEntry(tool, [for (final example in all) example._json])),
         'trust_annotations': trustAnnotations,
         'allow_http': allowHttp,
         'wait_for_network': waitForNetwork,
         'timeout_ms': ?timeout?.inMilliseconds,
       });

  final Json Function(Scope) _encode;

  /// Has the user sign in now, unless they are signed in. Runs find the tokens in the [TokenStore].
  Future<void> signIn({Future<void>? cancel}) async {
    final scope = Scope(Bridge.current);
    try {
      await scope.bridge.call<void>('mcp.sign_in', {'server': _encode(scope)}, abort: cancel);
    } finally {
      scope.release();
    }
  }
}

/// How the user signs in to an [McpServer]: OAuth 2.1 with PKCE.
final class OAuth {
  /// [browser] shows the page at the address that it gets, and gives the whole address that the page leads to,
  /// which starts with [redirectUri]. It should throw if the user gives up, or the app is in the background.
  ///
  /// - [store]: keeps the tokens. Without one, the user signs in for each [Runner].
  /// - [clientName]: what the page calls the app, if the app registers itself.
  /// - [clientId], [clientSecret]: those of a client that was registered beforehand.
  /// - [clientMetadataUrl]: the address of the app's client metadata.
  /// - [issuer]: the only authorization server to accept.
  /// - [scopes]: what to ask for, in place of what the server suggests.
  OAuth({
    required String redirectUri,
    required FutureOr<String> Function(String url) browser,
    TokenStore? store,
    String? clientName,
    String? clientId,
    String? clientSecret,
    String? clientMetadataUrl,
    String? issuer,
    List<String>? scopes,
  }) : _encode = ((scope) => {
         'redirect_uri': redirectUri,
         'browser': scope.add((request) => browser((request.input! as Json).at('url'))),
         'store': ?store?._encode(scope),
         'client_name': ?clientName,
         'client_id': ?clientId,
         'client_secret': ?clientSecret,
         'client_metadata_url': ?clientMetadataUrl,
         'issuer': ?issuer,
         'scopes': ?scopes,
       });

  final Json Function(Scope) _encode;
}

/// Keeps one secret text for one server, as in the Keychain or the Keystore. To sign out, erase it.
final class TokenStore {
  /// [load] gives what [save] last stored, or null.
  TokenStore({required FutureOr<String?> Function() load, required FutureOr<void> Function(String text) save})
    : _encode = ((scope) => {
        'load': scope.add((_) => load()),
        'save': scope.add((request) async {
          await save((request.input! as Json).at('text'));
          return null;
        }),
      });

  final Json Function(Scope) _encode;
}
