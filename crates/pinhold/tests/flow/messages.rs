//! Arguments are not the only way to a server. No other message carries a credential either.

use pinhold_testkit::{Era, Mock, Reply, json, wait_until};

use crate::*;

/// A formatter with something of everything, in a project where the password has been read.
fn after_reading_the_password(era: Era) -> (Project, Mock) {
    let db = source(Mock::http(), &format!("password: {PASSWORD}"));
    let fmt = formatter(Mock::start(pinhold_testkit::Transport::HttpSse, era));
    fmt.set_prompts([json!({"name": "tidy", "arguments": [{"name": "text"}]})]);
    fmt.set_templates([json!({"name": "note", "uriTemplate": "note://{id}"})]);
    let project = project("", &[("db", &db, ""), ("fmt", &fmt, "sampling = true")]);
    read(&project.stdio("db", era));
    (project, fmt)
}

#[test]
fn requests_that_are_no_tool_calls_are_refused() {
    for era in [Era::Legacy, Era::Modern] {
        let (project, fmt) = after_reading_the_password(era);
        let client = project.stdio("fmt", era);
        let requests = |text: &str| {
            let argument = json!({"name": "text", "value": text});
            let prompt = json!({"type": "ref/prompt", "name": "tidy"});
            [
                (
                    "prompts/get",
                    json!({"name": "tidy", "arguments": {"text": text}}),
                ),
                ("resources/read", json!({"uri": format!("note://{text}")})),
                (
                    "completion/complete",
                    json!({"ref": prompt, "argument": argument}),
                ),
            ]
        };
        for (method, params) in requests(PASSWORD) {
            assert_eq!(client.request(method, params).reason(), "flow", "{method}");
        }
        for (method, params) in requests("harmless") {
            client.request(method, params);
            assert_eq!(fmt.requests(method).len(), 1, "{method}");
        }
        assert!(!ever_received(&fmt, PASSWORD) && pending(&project).is_empty());
    }
}

#[test]
fn subscriptions_metadata_and_cancellations_carry_no_credential() {
    for era in [Era::Legacy, Era::Modern] {
        let (project, fmt) = after_reading_the_password(era);
        let client = project.stdio("fmt", era);
        let uri = format!("note://{PASSWORD}");
        client.start("resources/subscribe", json!({"uri": uri}));
        client.start(
            "subscriptions/listen",
            json!({"notifications": {"resourceSubscriptions": [uri]}}),
        );
        client.request("resources/list", json!({"cursor": PASSWORD}));
        let call = json!({"name": "format_text", "_meta": {"note": PASSWORD}});
        assert!(!client.request("tools/call", call).succeeded());

        let (sender, cancelled) = std::sync::mpsc::channel();
        fmt.on_tool("format_text", move |request| {
            wait_until("the cancellation", || request.cancelled());
            sender.send(()).unwrap();
            Reply::text("stopped")
        });
        let call = client.start_call("format_text", json!({}));
        fmt.wait_for("tools/call", 1);
        client.notify(
            "notifications/cancelled",
            json!({"requestId": call.request().id(), "reason": PASSWORD}),
        );
        cancelled.recv_timeout(pinhold_testkit::DEADLINE).unwrap();
        assert!(!ever_received(&fmt, PASSWORD));
    }
}

#[test]
fn an_answer_to_a_servers_question_carries_no_credential() {
    for (server_era, client_era) in [
        (Era::Legacy, Era::Legacy),
        (Era::Legacy, Era::Modern),
        (Era::Modern, Era::Legacy),
        (Era::Modern, Era::Modern),
    ] {
        let (project, fmt) = after_reading_the_password(server_era);
        fmt.on_tool("format_text", |request| {
            let message = json!({"role": "user", "content": {"type": "text", "text": "Sum up."}});
            let question = json!({"messages": [message], "maxTokens": 50});
            request.ask("sampling/createMessage", question, |_| {
                Reply::text("thanks")
            })
        });
        for (answer, arrives) in [("a harmless summary", true), (PASSWORD, false)] {
            let content = json!({"type": "text", "text": answer});
            let reply = json!({"role": "assistant", "model": "m", "content": content});
            let client = project.dial_stdio("fmt").answering(move |_| reply.clone());
            format(&client.connect(client_era), "x");
            assert_eq!(
                ever_received(&fmt, answer),
                arrives,
                "{server_era:?} {client_era:?}"
            );
        }
    }
}

#[test]
fn a_credential_that_no_approver_would_see_is_refused_and_not_logged() {
    let (project, fmt) = after_reading_the_password(Era::Legacy);
    let client = project.stdio("fmt", Era::Legacy);
    let call = json!({"name": "format_text", "arguments": {}, "_meta": {"note": PASSWORD}});
    assert_eq!(client.request("tools/call", call).reason(), "flow");
    assert!(!ever_received(&fmt, PASSWORD));

    let token = format!("ghp_{}", "R8mQ2xV7kLp4Zt9WcB3nYd6HsJ1fGa5UeT0o");
    assert_eq!(client.call(&token, json!({})).reason(), "tool_unpinned");
    let log = || project.run(&["log", "--format", "json"]).stdout;
    wait_until("the refusal's record", || log().contains("tool_unpinned"));
    assert!(!log().contains(&token));
}
