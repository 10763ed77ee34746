//! Runs a job (see ../../../sdks.py) with the Rust SDK.

// Sampling and roots are deprecated in 2026-07-28, but servers still use them.
#![allow(deprecated)]

use std::error::Error;

use rmcp::model::*;
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RequestContext, RunningService};
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{ClientHandler, RoleClient, ServiceError};
use serde_json::{Value, from_value, json};

type Context = RequestContext<RoleClient>;

struct Answers(Value);

impl ClientHandler for Answers {
    fn get_info(&self) -> ClientConfig {
        let capabilities = json!({"elicitation": {"form": {}}, "roots": {}, "sampling": {}});
        let mut config = ClientConfig::default();
        config.capabilities = from_value(capabilities).unwrap();
        config
    }

    async fn create_elicitation(
        &self,
        _: ElicitRequestParams,
        _: Context,
    ) -> Result<ElicitResult, ErrorData> {
        Ok(from_value(self.0["elicitation/create"].clone()).unwrap())
    }

    async fn list_roots(&self, _: Context) -> Result<ListRootsResult, ErrorData> {
        Ok(from_value(self.0["roots/list"].clone()).unwrap())
    }

    async fn create_message(
        &self,
        _: CreateMessageRequestParams,
        _: Context,
    ) -> Result<CreateMessageResult, ErrorData> {
        Ok(from_value(self.0["sampling/createMessage"].clone()).unwrap())
    }
}

async fn step(
    client: &RunningService<RoleClient, Answers>,
    method: &str,
    params: Value,
) -> Result<Value, ServiceError> {
    Ok(match method {
        "tools/list" => json!(client.list_tools(None).await?),
        "tools/call" => json!(client.call_tool(from_value(params).unwrap()).await?),
        "prompts/list" => json!(client.list_prompts(None).await?),
        "prompts/get" => json!(client.get_prompt(from_value(params).unwrap()).await?),
        "resources/list" => json!(client.list_resources(None).await?),
        "resources/templates/list" => json!(client.list_resource_templates(None).await?),
        "resources/read" => json!(client.read_resource(from_value(params).unwrap()).await?),
        "completion/complete" => json!(client.complete(from_value(params).unwrap()).await?),
        _ => panic!("no step is named {method}"),
    })
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let job: Value = serde_json::from_reader(std::io::stdin())?;
    let answers = Answers(job["answers"].clone());
    let lifecycle = if job["modern"] == true {
        ClientLifecycleMode::Discover {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        }
    } else {
        ClientLifecycleMode::Initialize
    };
    let client = if let Some(url) = job["url"].as_str() {
        answers
            .serve_with_lifecycle(StreamableHttpClientTransport::from_uri(url), lifecycle)
            .await?
    } else {
        let words: Vec<String> = from_value(job["command"].clone())?;
        let mut command = tokio::process::Command::new(&words[0]);
        command.args(&words[1..]);
        answers
            .serve_with_lifecycle(TokioChildProcess::new(command)?, lifecycle)
            .await?
    };

    let mut outcomes = Vec::new();
    for (method, params) in from_value::<Vec<(String, Value)>>(job["steps"].clone())? {
        outcomes.push(match step(&client, &method, params).await {
            Ok(result) => json!({"result": result}),
            Err(ServiceError::McpError(e)) => {
                json!({"error": {"code": e.code, "message": e.message}})
            }
            Err(other) => return Err(other.into()),
        });
    }
    let server = client
        .peer_info()
        .ok_or("the server did not introduce itself")?;
    let modern = server.protocol_version == ProtocolVersion::V_2026_07_28;
    println!(
        "{}",
        json!({"modern": modern, "instructions": server.instructions, "outcomes": outcomes})
    );
    client.cancel().await?;
    Ok(())
}
