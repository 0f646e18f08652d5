// The TypeScript SDK's authorization server, for a user who agrees to everything. A refresh token is
// good once, and a second use ends the sign-in. GET /expire ages all access tokens, and /revoke-all ends all.
import { randomUUID } from "node:crypto";

/** Adds it to `app`, and gives the guard of `resource`. The tool `erase` needs the scope `admin`. */
export function protect(app, resource, require, log) {
  const sdk = (path) => require(`@modelcontextprotocol/sdk/server/auth/${path}.js`);
  const { InvalidGrantError, InvalidTargetError, InvalidTokenError } = sdk("errors");
  const [clients, codes, access, refresh] = [new Map(), new Map(), new Map(), new Map()];
  const revoke = () => [access, refresh].forEach((tokens) => tokens.clear());

  function issue(client, scopes, target) {
    if (target?.href !== resource.href) throw new InvalidTargetError("that is another resource");
    const [access_token, refresh_token] = [`access-${randomUUID()}`, `refresh-${randomUUID()}`];
    access.set(access_token, { clientId: client.client_id, scopes, resource, expiresAt: Date.now() / 1000 + 3600 });
    refresh.set(refresh_token, { scopes, isUsed: false });
    return { access_token, refresh_token, token_type: "bearer", expires_in: 3600 };
  }

  const provider = {
    clientsStore: {
      getClient: (id) => clients.get(id),
      registerClient: (client) => clients.set(client.client_id, client).get(client.client_id),
    },
    async authorize(_, asked, response) {
      log(`authorized ${asked.scopes.join(" ")}`);
      const code = randomUUID();
      codes.set(code, asked);
      response.redirect(`${asked.redirectUri}?${new URLSearchParams({ code, state: asked.state })}`);
    },
    challengeForAuthorizationCode: async (_, code) => codes.get(code).codeChallenge,
    exchangeAuthorizationCode: async (client, code, _, __, target) => issue(client, codes.get(code).scopes, target),
    async exchangeRefreshToken(client, token, _, target) {
      const known = refresh.get(token);
      if (known?.isUsed) revoke();
      if (!refresh.has(token)) throw new InvalidGrantError(`${token} is not known`);
      log("refreshed");
      known.isUsed = true;
      return issue(client, known.scopes, target);
    },
    async verifyAccessToken(token) {
      if (!access.has(token)) throw new InvalidTokenError(`${token} is not known`);
      return { token, ...access.get(token) };
    },
  };

  const { mcpAuthRouter, getOAuthProtectedResourceMetadataUrl } = sdk("router");
  app.use(mcpAuthRouter({ provider, issuerUrl: new URL(resource.origin), resourceServerUrl: resource }));
  app.get("/expire", (_, response) => response.end(access.forEach((token) => (token.expiresAt = 1))));
  app.get("/revoke-all", (_, response) => response.end(revoke()));
  return (request, response, next) =>
    sdk("middleware/bearerAuth").requireBearerAuth({
      verifier: provider,
      requiredScopes: [request.body?.params?.name === "erase" ? "admin" : "mail"],
      resourceMetadataUrl: getOAuthProtectedResourceMetadataUrl(resource),
      expectedResource: resource,
    })(request, response, next);
}
