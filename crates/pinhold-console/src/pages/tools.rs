//! All servers' tools in one list, and one tool as it is pinned.

use askama::Template;
use pinhold_core::{Class, Digest, Kind, Pin};
use pinhold_json::Value;
use pinhold_store::Target;
use serde::Serialize;

use super::Visit;
use super::paging::Paging;
use crate::filters;
use crate::picture::{Server, Tool};
use crate::problem::Problem;
use crate::reply::Reply;
use crate::request::link;

const PAGE_SIZE: usize = 100;
const SUMMARY_BYTES: usize = 110;

#[derive(Template, Serialize)]
#[template(path = "tools.html")]
struct List<'a> {
    #[serde(skip)]
    visit: &'a Visit<'a>,
    tools: Vec<Row<'a>>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize)]
struct Row<'a> {
    #[serde(serialize_with = "name_only")]
    server: &'a Server,
    #[serde(flatten)]
    tool: &'a Tool,
}

#[derive(Template, Serialize)]
#[template(path = "tool.html")]
struct Page<'a> {
    #[serde(skip)]
    visit: &'a Visit<'a>,
    #[serde(flatten)]
    row: Row<'a>,
    class_reason: Option<&'a str>,
    variants: Vec<Approved<'a>>,
}

#[derive(Serialize)]
struct Approved<'a> {
    hash: Digest,
    definition: &'a Value,
    accepted_findings: &'a [String],
}

pub fn list(visit: &Visit<'_>) -> Result<Reply, Problem> {
    let request = visit.request;
    let class: Option<Class> = request.parsed("class")?;
    let text = request.param("q").unwrap_or_default().to_lowercase();
    let fits = |name: &str, value: &str| request.param(name).is_none_or(|wanted| wanted == value);
    let mut tools = Vec::new();
    for server in visit
        .picture
        .servers
        .iter()
        .filter(|it| fits("server", &it.name))
    {
        let wanted = server.tools.iter().filter(|tool| {
            let has = |word| {
                format!("{}:{}", server.name, tool.name)
                    .to_lowercase()
                    .contains(word)
            };
            fits("state", tool.state)
                && class.is_none_or(|class| tool.class == Some(class))
                && text.split_whitespace().all(has)
        });
        tools.extend(wanted.map(|tool| Row { server, tool }));
    }
    tools.sort_by_cached_key(|row| Tool::STATES.iter().position(|it| *it == row.tool.state));
    let filters = ["q", "server", "state", "class"];
    let paging = Paging::cut(&mut tools, PAGE_SIZE, request, "/tools", &filters)?;
    let list = List {
        visit,
        tools,
        paging,
    };
    visit.show("Tools", &list)
}

pub fn show(visit: &Visit<'_>) -> Result<Reply, Problem> {
    let server = visit.picture.server(visit.request.required("server")?)?;
    let name = visit.request.required("name")?;
    let tool = server.tools.iter().find(|tool| tool.name == name);
    let tool = tool.ok_or_else(|| Problem::not_found("That server has no tool of that name."))?;
    let row = Row { server, tool };
    let variants = row.pin().into_iter().flat_map(Pin::variants);
    let variants = variants.map(|variant| Approved {
        hash: variant.hash,
        definition: &variant.definition,
        accepted_findings: &variant.accepted_findings,
    });
    let page = Page {
        visit,
        class_reason: row.pin().map(|pin| &*pin.class_reason),
        variants: variants.collect(),
        row,
    };
    visit.show("Tool", &page)
}

impl<'a> Row<'a> {
    fn pin(&self) -> Option<&'a Pin> {
        self.server.pins.as_ref()?.get(Kind::Tool, &self.tool.name)
    }

    /// `path` with this tool's server, and its name under `key`.
    fn link(&self, path: &str, key: &str) -> String {
        link(
            path,
            [("server", &*self.server.name), (key, &self.tool.name)],
        )
    }

    /// The start of the pinned description. An unreviewed one is shown only with its alert.
    fn summary(&self) -> String {
        let description = self
            .pin()
            .and_then(|pin| description(&pin.first().definition));
        let first = description.and_then(|text| text.trim().lines().next());
        let first = first.unwrap_or_default();
        match first.floor_char_boundary(SUMMARY_BYTES) {
            end if end < first.len() => format!("{}…", first[..end].trim_end()),
            _ => first.to_owned(),
        }
    }
}

impl Page<'_> {
    fn is_blocked_alone(&self) -> bool {
        let target = Target::Tool {
            server: self.row.server.name.clone(),
            tool: self.row.tool.name.clone(),
        };
        let rules = self.visit.store.snapshot();
        rules.blocks().iter().any(|block| block.target == target)
    }

    fn has_alert(&self) -> bool {
        let (server, name) = (&self.row.server.name, Some(&self.row.tool.name));
        let mut alerts = self.visit.picture.alerts.iter();
        alerts.any(|alert| alert.server == *server && alert.name.as_ref() == name)
    }
}

fn description(definition: &Value) -> Option<&str> {
    definition.get("description")?.as_str()
}

fn name_only<S: serde::Serializer>(server: &&Server, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&server.name)
}
