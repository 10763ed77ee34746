// Starts a client's entry with the official TypeScript SDK, calls one tool and prints the result.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [entry, call] = process.argv.slice(2).map((text) => JSON.parse(text));
const client = new Client({ name: "editor", version: "1" });
await client.connect(new StdioClientTransport(entry));
const { tools } = await client.listTools();
const result = await client.callTool(call);
console.log(JSON.stringify({ tools: tools.map((tool) => tool.name), result }));
await client.close();
