//! A client for the OpenAI-compatible endpoint that an operator names.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use pinhold_config::Config;
use pinhold_system::http;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

const KEY_VARIABLE: &str = "PINHOLD_MODEL_KEY";
/// A local model on a small machine is slow.
const PATIENCE: Duration = Duration::from_secs(300);
const NEXT_STEP: &str = "check its address (it usually ends in /v1), its name and its key";

#[derive(clap::Args)]
pub struct ModelArgs {
    /// Also ask the model at this OpenAI-compatible address, as in http://127.0.0.1:8080/v1
    #[arg(long, value_name = "URL")]
    model: Option<String>,
    /// The model to ask for; a key is read from PINHOLD_MODEL_KEY
    #[arg(long, value_name = "NAME", requires = "model")]
    model_name: Option<String>,
}

impl ModelArgs {
    /// The model named on the command line, if one is.
    pub fn model(&self) -> anyhow::Result<Option<Model>> {
        let at = |url| {
            Model::new(
                url,
                self.model_name.clone(),
                std::env::var(KEY_VARIABLE).ok(),
            )
        };
        self.model.as_deref().map(at).transpose()
    }
}

pub struct Model {
    client: reqwest::Client,
    url: Url,
    name: Option<String>,
    key: Option<String>,
}

impl Model {
    /// The model in `[scan.model]`, if there is one.
    pub fn of(config: &Config) -> anyhow::Result<Option<Self>> {
        let Some(model) = &config.scan.model else {
            return Ok(None);
        };
        let url = config.expand("scan.model.url", &model.url)?;
        let key = model
            .api_key
            .as_ref()
            .map(|key| config.expand("scan.model.api_key", key));
        Self::new(&url, model.name.clone(), key.transpose()?).map(Some)
    }

    fn new(url: &str, name: Option<String>, key: Option<String>) -> anyhow::Result<Self> {
        let url = Url::parse(url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.context(
            "the model's address is not a web address; write it as in http://127.0.0.1:8080/v1",
        )?;
        let base = url
            .path()
            .trim_end_matches('/')
            .trim_end_matches("/chat/completions");
        url.set_path(&format!(
            "{}/chat/completions",
            if base.is_empty() { "/v1" } else { base }
        ));
        let client = http::client(None)?.timeout(PATIENCE).build()?;
        Ok(Self {
            client,
            url,
            name,
            key: key.filter(|key| !key.is_empty()),
        })
    }

    /// Has the model judge `case` by `brief`, in a JSON object with these `properties`.
    pub async fn verdict<T: DeserializeOwned>(
        &self,
        brief: &str,
        case: &str,
        properties: Value,
    ) -> anyhow::Result<T> {
        let required = Vec::from_iter(properties.as_object().into_iter().flat_map(|it| it.keys()));
        let schema = json!({
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": false,
        });
        let request = json!({
            "messages": [{"role": "system", "content": brief}, {"role": "user", "content": case}],
            "response_format": {"type": "json_schema", "json_schema": {"name": "verdict", "strict": true, "schema": schema}},
        });
        let message = self.chat(request).await?;
        // Endpoints that ignore the schema tend to put the JSON in a code fence.
        let text = message["content"].as_str().unwrap_or_default();
        // An object amid prose does not count: the model may only be quoting the case.
        let text = text.trim().trim_start_matches("```json").trim_matches('`');
        serde_json::from_str(text)
            .ok()
            .context("the model's answer holds no verdict; use one that can follow a JSON schema")
    }

    /// Sends a chat completion request, and returns the message that the model answers with.
    pub async fn chat(&self, mut request: Value) -> anyhow::Result<Value> {
        if let Some(name) = &self.name {
            request["model"] = json!(name);
        }
        let mut post = self.client.post(self.url.clone()).json(&request);
        if let Some(key) = &self.key {
            post = post.bearer_auth(key);
        }
        let failed = |cause| anyhow!("the model did not answer ({cause}); {NEXT_STEP}");
        let mut response = post.send().await.map_err(http::cause).map_err(failed)?;
        let body = http::body(&mut response, 4 << 20).await.map_err(failed)?;
        let mut reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        if !response.status().is_success() {
            let mut said = reply["error"]["message"]
                .as_str()
                .unwrap_or("no reason given")
                .to_owned();
            if let Some(key) = &self.key {
                said = said.replace(key, pinhold_secrets::MASK);
            }
            bail!(
                "the model answered {} ({said:.300}); {NEXT_STEP}",
                response.status()
            );
        }
        let message = reply
            .pointer_mut("/choices/0/message")
            .filter(|it| it.is_object());
        message
            .map(Value::take)
            .with_context(|| format!("the model's reply is not a chat completion; {NEXT_STEP}"))
    }
}
