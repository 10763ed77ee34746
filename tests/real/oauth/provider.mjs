// A real OpenID provider, and on another port an MCP server that takes only its tokens.
// Usage: node provider.mjs. It prints both addresses, and then one line for each event.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import Provider from "oidc-provider";

const TOKEN_SECONDS = 4;

async function listen() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  return [server, `http://127.0.0.1:${server.address().port}`];
}

const [issuerServer, issuer] = await listen();
const [mcpServer, origin] = await listen();
const resource = `${origin}/mcp`;

const provider = new Provider(issuer, {
  clients: [
    {
      client_id: "machine",
      client_secret: "a secret: 100%",
      grant_types: ["client_credentials"],
      redirect_uris: [],
      response_types: [],
    },
  ],
  scopes: ["openid", "offline_access", "crm"],
  pkce: { required: () => true },
  rotateRefreshToken: true,
  clockTolerance: 0,
  features: {
    clientCredentials: { enabled: true },
    registration: { enabled: true },
    revocation: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_context, audience) => ({
        audience,
        scope: "crm",
        accessTokenTTL: TOKEN_SECONDS,
        accessTokenFormat: "opaque",
      }),
    },
  },
});
provider.on("registration_create.success", () => console.log("event: registered"));
provider.on("grant.success", (context) => console.log(`event: ${context.oidc.params.grant_type}`));
provider.on("grant.error", (_context, error) => console.log(`event: refused ${error.error}`));
provider.on("grant.revoked", () => console.log("event: revoked"));
for (const saved of ["access_token.saved", "client_credentials.saved"]) {
  provider.on(saved, () => setTimeout(() => console.log("event: expired"), TOKEN_SECONDS * 1000));
}
issuerServer.on("request", provider.callback());

function result({ method }, token) {
  switch (method) {
    case "initialize":
      return {
        protocolVersion: "2025-11-25",
        capabilities: { tools: {} },
        serverInfo: { name: "crm", version: "1.0.0" },
      };
    case "tools/list":
      return { tools: [{ name: "whoami", inputSchema: { type: "object" } }] };
    case "tools/call":
      return { content: [{ type: "text", text: token.accountId ?? token.clientId }] };
    default:
      return undefined;
  }
}

mcpServer.on("request", async (request, response) => {
  const send = (status, body, headers) => {
    response.writeHead(status, { "content-type": "application/json", ...headers });
    response.end(JSON.stringify(body));
  };
  if (request.url === "/.well-known/oauth-protected-resource/mcp") {
    return send(200, { resource, authorization_servers: [issuer], scopes_supported: ["crm"] });
  }
  const bearer = request.headers.authorization?.replace("Bearer ", "") ?? "none";
  const token =
    (await provider.AccessToken.find(bearer)) ?? (await provider.ClientCredentials.find(bearer));
  if (token?.aud !== resource || token.scope !== "crm") {
    return send(401, {}, { "www-authenticate": "Bearer" });
  }
  if (request.method !== "POST") return send(405);
  const message = await json(request);
  if (message.id === undefined) return send(202);
  const found = result(message, token);
  const outcome = found ? { result: found } : { error: { code: -32601, message: "Not found" } };
  return send(200, { jsonrpc: "2.0", id: message.id, ...outcome });
});

console.log(`issuer ${issuer}`);
console.log(`serving ${resource}`);
