//! Prompts, and completion of their arguments and of resource templates' variables.

use std::sync::Arc;

use pinhold_core::Kind;
use pinhold_json::Raw;
use pinhold_mcp::server::{Reply, Request};
use pinhold_mcp::{Edit, Payload, RpcError};

use super::{forward, resources};
use crate::Gateway;
use crate::pipeline::{Passage, Refusal, Subject};

pub async fn get(gateway: Arc<Gateway>, request: Request) -> Reply {
    let name = request.message.get("name");
    about_prompt(&gateway, &request, name, |own| {
        ("name", Some(Payload::string(own)))
    })
    .await
}

pub async fn complete(gateway: Arc<Gateway>, request: Request) -> Reply {
    let (doc, reference) = (request.message.doc(), request.message.get("ref"));
    let member = |key| reference.and_then(|reference| reference.get(key));
    let renamed = |key, own: &str| {
        (
            "ref",
            Some(Payload::edited(
                doc,
                reference,
                &[(key, Some(Payload::string(own)))],
            )),
        )
    };
    if member("type").is_some_and(|kind| kind.is_str("ref/prompt")) {
        return about_prompt(&gateway, &request, member("name"), |own| {
            renamed("name", own)
        })
        .await;
    }
    let uri = member("uri").and_then(Raw::as_str);
    let uri =
        uri.ok_or_else(|| RpcError::invalid_params("`ref` must name a prompt or a resource"))?;
    let (passage, own) = resources::owner(&gateway, request.client(), &uri).await?;
    forward(
        &passage,
        &request,
        Subject {
            edits: vec![renamed("uri", own)],
            ..Subject::default()
        },
    )
    .await
}

/// Relays a request that names a prompt, if that prompt is served.
async fn about_prompt(
    gateway: &Arc<Gateway>,
    request: &Request,
    name: Option<Raw<'_>>,
    renamed: impl Fn(&str) -> Edit<'static>,
) -> Reply {
    let name = name.and_then(Raw::as_str);
    let name =
        name.ok_or_else(|| RpcError::invalid_params("`name` must be the name of a prompt"))?;
    let (world, client) = (gateway.world.load_full(), request.client());
    let unknown = || RpcError::invalid_params("Unknown prompt");
    let passage = Passage::new(
        gateway,
        &world,
        world.owner(&client.scope, &name).ok_or_else(unknown)?,
        client,
    );
    let merged = client.scope.server.is_none();
    let passing = async {
        passage.admit(None)?;
        let line = passage.line(client).await?;
        let view = line.ready.view.clone();
        view.find(Kind::Prompt, &name, merged)
            .ok_or_else(|| Refusal::Invalid(unknown()))?;
        let own = &*passage
            .usable(&view, Kind::Prompt, &name, merged)?
            .item
            .name;
        let edits = merged.then(|| renamed(own)).into_iter().collect();
        passage
            .pass(
                request,
                line,
                Subject {
                    name: Some(own),
                    edits,
                    is_prompt: true,
                },
            )
            .await
    };
    passing
        .await
        .unwrap_or_else(|refusal| Err(passage.refuse(request, &refusal)))
}
