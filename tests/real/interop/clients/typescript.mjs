// Runs a job (see ../sdks.py) with the TypeScript SDK whose major version is the argument.

import { readFileSync } from "node:fs";

const job = JSON.parse(readFileSync(0, "utf8"));
const info = { name: "interop", version: "1.0.0" };
const capabilities = { elicitation: { form: {} }, roots: {}, sampling: {} };

async function version1() {
  const load = (path) => import(`@modelcontextprotocol/sdk/${path}.js`);
  const { Client } = await load("client/index");
  const types = await load("types");
  const client = new Client(info, { capabilities });
  const schemas = {
    "elicitation/create": types.ElicitRequestSchema,
    "roots/list": types.ListRootsRequestSchema,
    "sampling/createMessage": types.CreateMessageRequestSchema,
  };
  return {
    ...(await load("client/stdio")),
    ...(await load("client/streamableHttp")),
    client,
    answer: (method, handler) => client.setRequestHandler(schemas[method], handler),
    callTool: (params, options) => client.callTool(params, undefined, options),
  };
}

async function version2() {
  const sdk = await import("@modelcontextprotocol/client");
  const era = job.modern ? { versionNegotiation: { mode: "auto" } } : {};
  const client = new sdk.Client(info, { capabilities, ...era });
  return {
    ...sdk,
    ...(await import("@modelcontextprotocol/client/stdio")),
    client,
    answer: (method, handler) => client.setRequestHandler(method, handler),
    callTool: (params, options) => client.callTool(params, options),
  };
}

const sdk = await (process.argv[2] === "1" ? version1() : version2());
const { client } = sdk;
for (const [method, result] of Object.entries(job.answers)) {
  sdk.answer(method, () => result);
}
const [command, ...args] = job.command ?? [];
const transport = job.url
  ? new sdk.StreamableHTTPClientTransport(new URL(job.url))
  : new sdk.StdioClientTransport({ command, args, env: process.env });
await client.connect(transport, { timeout: 180_000 });

// The SDK handles a reply at once but a notification a tick later, so it drops progress that it
// reads together with the reply. What was sent is therefore taken from the transport.
let progress = [];
const handle = transport.onmessage;
transport.onmessage = (message, ...more) => {
  if (message.method === "notifications/progress") progress.push(message.params);
  handle(message, ...more);
};

const methods = {
  "tools/list": () => client.listTools(),
  "tools/call": (params) => sdk.callTool(params, { onprogress() {} }),
  "prompts/list": () => client.listPrompts(),
  "prompts/get": (params) => client.getPrompt(params),
  "resources/list": () => client.listResources(),
  "resources/templates/list": () => client.listResourceTemplates(),
  "resources/read": (params) => client.readResource(params),
  "completion/complete": (params) => client.complete(params),
};

const outcomes = [];
for (const [method, params] of job.steps) {
  progress = [];
  try {
    outcomes.push({ result: await methods[method](params), progress });
  } catch (error) {
    outcomes.push({ error: { code: error.code, message: error.message } });
  }
}
const modern = client.getNegotiatedProtocolVersion?.() === "2026-07-28";
console.log(JSON.stringify({ modern, instructions: client.getInstructions() ?? null, outcomes }));
await client.close();
