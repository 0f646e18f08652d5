package dev.agentlib

import kotlin.time.Duration

/**
 * A Model Context Protocol server, whose tools appear as `mcp.NAME.TOOL`, and its resources under `/mcp/NAME`.
 * The lists name tools as the server does.
 *
 * @param credentials Is asked before the first request, and after each 401.
 * @param allow Offers only these tools.
 * @param idempotent The tools that are safe to run twice.
 * @param highImpact The tools that need consent, whatever the server says.
 * @param trustAnnotations Lets the server say which tools are harmless or idempotent.
 * @param waitForNetwork Makes a call that never left pause the run.
 * @param timeout The time limit of a call.
 * @param harmless The tools that run without a question. The user is asked about all others.
 * @param repeatable The tools that a request may call again with the same arguments.
 * @param allowHttp Allows `http` and `ws` beyond loopback, where others can read everything.
 * @param oauth Has the user sign in, in place of `credentials`.
 * @param resources Whether tools can read its resources. They can unless `allow` is given.
 * @param readOnly The tools that only read, so that their calls are not doubted. By default the server's hint says.
 * @param unchecked For each tool, the arguments whose values need not stand in the conversation.
 * @param examples For each tool, examples that help a small model to choose and to call it.
 */
public class McpServer(
    public val name: String,
    private val url: String,
    private val credentials: (suspend () -> Credential)? = null,
    private val headers: Map<String, String> = emptyMap(),
    private val allow: List<String>? = null,
    private val idempotent: List<String> = emptyList(),
    private val highImpact: List<String> = emptyList(),
    private val trustAnnotations: Boolean = false,
    private val waitForNetwork: Boolean = false,
    private val timeout: Duration? = null,
    private val harmless: List<String> = emptyList(),
    private val repeatable: List<String> = emptyList(),
    private val allowHttp: Boolean = false,
    private val oauth: OAuth? = null,
    private val resources: Boolean? = null,
    private val readOnly: List<String> = emptyList(),
    private val unchecked: Map<String, List<String>> = emptyMap(),
    private val examples: Map<String, List<Example>> = emptyMap(),
) {
    /** Has the user sign in now, unless they are signed in. Runs find the tokens in the [TokenStore]. */
    public suspend fun signIn() {
        val callbacks = Callbacks()
        try {
            Link.follow("mcp.sign_in", fields("server" to register(callbacks)))
        } finally {
            callbacks.free()
        }
    }

    internal fun register(callbacks: Callbacks): Fields = fields(
        "name" to name, "url" to url, "credentials" to callbacks.addCredentials(credentials), "headers" to headers,
        "allow" to allow, "idempotent" to idempotent, "high_impact" to highImpact,
        "trust_annotations" to trustAnnotations, "wait_for_network" to waitForNetwork, "timeout_ms" to timeout,
        "harmless" to harmless, "repeatable" to repeatable, "allow_http" to allowHttp,
        "oauth" to oauth?.register(callbacks), "resources" to resources, "read_only" to readOnly,
        "unchecked" to unchecked, "examples" to examples.mapValues { (_, all) -> all.map { it.toFields() } },
    )
}

/**
 * How the user signs in to an [McpServer]: OAuth 2.1 with PKCE.
 *
 * @param store Keeps the tokens. Without one, the user signs in for each [Runner].
 * @param clientName What the page calls the app, if the app registers itself.
 * @param clientId That of a client that was registered beforehand.
 * @param clientMetadataUrl The address of the app's client metadata.
 * @param issuer The only authorization server to accept.
 * @param scopes What to ask for, in place of what the server suggests.
 * @param browser Shows the page at the address that it gets, and gives the whole address that the page leads to,
 *   which starts with `redirectUri`. It should throw if the user gives up, or the app is in the background.
 */
public class OAuth(
    private val redirectUri: String,
    private val store: TokenStore? = null,
    private val clientName: String? = null,
    private val clientId: String? = null,
    private val clientSecret: String? = null,
    private val clientMetadataUrl: String? = null,
    private val issuer: String? = null,
    private val scopes: List<String>? = null,
    private val browser: suspend (url: String) -> String,
) {
    internal fun register(callbacks: Callbacks): Fields = fields(
        "redirect_uri" to redirectUri, "browser" to callbacks.add { browser(it.input.asFields().string("url")) },
        "store" to store?.register(callbacks), "client_name" to clientName, "client_id" to clientId,
        "client_secret" to clientSecret, "client_metadata_url" to clientMetadataUrl, "issuer" to issuer,
        "scopes" to scopes,
    )
}

/** Keeps one secret text for one server, as under a Keystore key. To sign out, erase it. */
public class TokenStore(private val load: suspend () -> String?, private val save: suspend (text: String) -> Unit) {
    internal fun register(callbacks: Callbacks): Fields = fields(
        "load" to callbacks.add { load() },
        "save" to callbacks.add(runsOn = true) { save(it.input.asFields().string("text")) },
    )
}
