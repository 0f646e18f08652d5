import Foundation

/// An MCP server. What is left unset has the library's default.
public struct McpServer: Sendable {
    /// Its name.
    public var name: String
    /// Its address.
    public var url: URL
    /// Asked for a token, which is never stored.
    public var credentials: Credential.Source?
    /// Has the user sign in, in place of `credentials`.
    public var oauth: OAuth?
    /// Sent with each request.
    public var headers: [String: String] = [:]
    /// The only tools to offer.
    public var allow: [String]?
    /// Whether tools can read its resources, under `/mcp/NAME`. They can unless `allow` is set.
    public var resources: Bool?
    /// The tools that are safe to run twice.
    public var idempotent: [String]?
    /// The tools that a request may call again with the same arguments.
    public var repeatable: [String]?
    /// The tools that run without a question. The user is asked about all others.
    public var harmless: [String]?
    /// The tools that need consent, whatever the server says.
    public var highImpact: [String]?
    /// The tools that only read, so that their calls are not doubted. By default the server's hint says.
    public var readOnly: [String]?
    /// For each tool, the arguments whose values need not stand in the conversation.
    public var unchecked: [String: [String]] = [:]
    /// For each tool, examples that help a small model to choose and to call it.
    public var examples: [String: [Example]] = [:]
    /// Believes what the server says of its own tools.
    public var trustAnnotations = false
    /// Allows `http` and `ws` beyond loopback, where others can read everything.
    public var allowHTTP = false
    /// Parks a call while there is no network.
    public var waitForNetwork = false
    /// A call's time, in seconds.
    public var timeout: TimeInterval?

    public init(name: String, url: URL, credentials: Credential.Source? = nil) {
        self.name = name
        self.url = url
        self.credentials = credentials
    }

    /// Has the user sign in now, unless they are signed in. Runs find the tokens in the `TokenStore`.
    public func signIn() async throws {
        let scope = Scope()
        defer { scope.free() }
        _ = try await Channel.shared.call("mcp.sign_in", ["server": encoded(in: scope)])
    }

    func encoded(in scope: Scope) -> Fields {
        let authorization: Fields? = oauth?.encoded(in: scope)
        return [
            "name": name, "url": url.absoluteString, "credentials": Credential.register(credentials, in: scope),
            "headers": headers.nonEmpty, "allow": allow, "idempotent": idempotent, "high_impact": highImpact,
            "trust_annotations": trustAnnotations, "wait_for_network": waitForNetwork,
            "timeout_ms": milliseconds(timeout), "repeatable": repeatable, "harmless": harmless,
            "allow_http": allowHTTP, "oauth": authorization, "resources": resources, "read_only": readOnly,
            "unchecked": unchecked, "examples": examples,
        ]
    }
}

/// How the user signs in to an `McpServer`: OAuth 2.1 with PKCE.
public struct OAuth: Sendable {
    /// Shows the page, as with `ASWebAuthenticationSession`, and gives the whole address that it leads to.
    /// It should throw if the user gives up, or the app is in the background.
    public typealias Browser = @Sendable (URL) async throws -> URL

    /// Where the page leads back to.
    public var redirectURI: String
    /// Shows the sign-in page.
    public var browser: Browser
    /// Keeps the tokens. Without one, the user signs in for each Runner.
    public var store: TokenStore?
    /// What the page calls the app, if the app registers itself.
    public var clientName: String?
    /// That of a client that was registered beforehand.
    public var clientID: String?
    /// The secret of that client, if it has one.
    public var clientSecret: String?
    /// The address of the app's client metadata.
    public var clientMetadataURL: URL?
    /// The only authorization server to accept.
    public var issuer: String?
    /// What to ask for, in place of what the server suggests.
    public var scopes: [String]?

    public init(redirectURI: String, store: TokenStore? = nil, browser: @escaping Browser) {
        self.redirectURI = redirectURI
        self.store = store
        self.browser = browser
    }

    func encoded(in scope: Scope) -> Fields {
        let show: Browser = browser
        let visit: Int = scope.function { (request: Request) async throws -> WireValue in
            guard let page = URL(string: request.input["url"].text) else { throw URLError(.badURL) }
            let returned = try await show(page)
            return returned.absoluteString
        }
        let tokens: Fields? = store?.encoded(in: scope)
        return [
            "redirect_uri": redirectURI, "browser": visit, "store": tokens, "client_name": clientName,
            "client_id": clientID, "client_secret": clientSecret,
            "client_metadata_url": clientMetadataURL?.absoluteString, "issuer": issuer, "scopes": scopes,
        ]
    }
}

/// Keeps one secret text for one server, as in the Keychain. To sign out, erase it.
public struct TokenStore: Sendable {
    private let load: @Sendable () async throws -> String?
    private let save: @Sendable (String) async throws -> Void

    /// `load` gives what `save` last stored, or nil.
    public init(
        load: @escaping @Sendable () async throws -> String?,
        save: @escaping @Sendable (String) async throws -> Void
    ) {
        self.load = load
        self.save = save
    }

    func encoded(in scope: Scope) -> Fields {
        let store: TokenStore = self
        let loading: Int = scope.function { (_: Request) async throws -> WireValue in
            guard let text = try await store.load() else { return JSON.null }
            return text
        }
        let saving: Int = scope.function { (request: Request) async throws -> WireValue in
            try await store.save(request.input["text"].text)
            return JSON.null
        }
        return ["load": loading, "save": saving]
    }
}
