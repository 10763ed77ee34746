// A real OpenID provider: `provider.mjs PORT REDIRECT_URI`. Whoever logs in is the name they typed.

import Provider from "oidc-provider";

const [port, redirect] = process.argv.slice(2);
const people = {
  ada: { email: "ada@example.com", email_verified: true },
  bob: { email: "bob@example.com", email_verified: true, groups: ["on-call"] },
  impostor: { email: "ada@example.com", email_verified: false },
  thin: { email: "ada@example.com", email_verified: true, groups: ["staff"] },
};
// The rest is in the user info alone.
const inIdToken = { thin: { email: "ada@example.com", groups: ["staff"] } };

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "pinhold", client_secret: "s3cret +:%", redirect_uris: [redirect] }],
  claims: { email: ["email", "email_verified"], profile: ["groups"] },
  pkce: { required: () => true },
  conformIdTokenClaims: false,
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: (use) => ({ sub, ...(use === "id_token" ? inIdToken : people)[sub] }),
  }),
});
provider.listen(Number(port), "127.0.0.1", () => console.log("ready"));
