//! Honest work is untouched: arguments, results and definitions arrive as they were sent.

use crate::rig::*;

/// What a parse and a rewrite would change: order, number text, escapes and spacing.
const AWKWARD: &str = concat!(
    r#"{"z":1.0,"a":9007199254740993,"m":[1E+2,-0,0.10,1e400,123456789012345678901234567890],"#,
    r#" "é":"\u00e9\/\ud83d\ude00" ,"":null,"$serde_json::private::RawValue":"\"x\""}"#
);

#[test]
fn arguments_and_results_arrive_byte_for_byte() {
    let fields = format!(r#""x-first":{AWKWARD},"content":[],"structuredContent":{AWKWARD}"#);
    for route in routes_to(&[Transport::Stdio, Transport::HttpJson, Transport::HttpSse]) {
        let rig = route.rig();
        let kind = if route.server == Era::Modern {
            r#","resultType":"complete""#
        } else {
            ""
        };
        let result = format!("{{{fields}{kind}}}");
        rig.mock
            .on_tool("get_user", move |_| Reply::RawResult(result.clone()));
        let reply = rig.client().call_raw("get_user", AWKWARD);
        assert!(reply.raw.contains(&fields), "{reply:?}");
        assert!(
            rig.mock.calls()[0].raw.contains(AWKWARD),
            "{:?}",
            rig.mock.calls()
        );
    }
}

#[test]
fn unknown_params_and_meta_pass_both_ways() {
    for route in routes() {
        let rig = route.rig();
        rig.mock.on_tool("get_user", |_| {
            Reply::Result(json!({"content": [], "_meta": {"com.example/cost": [1, 2]}}))
        });
        let params = json!({"name": "get_user", "x-hint": 3, "_meta": {"com.example/trace": "t1"}});
        let reply = rig.client().request("tools/call", params);
        assert_eq!(reply.result()["_meta"]["com.example/cost"], json!([1, 2]));
        let received = &rig.mock.calls()[0];
        assert_eq!(received.params()["x-hint"], 3);
        assert_eq!(received.params()["_meta"]["com.example/trace"], "t1");
        assert!(received.params().get("arguments").is_none());
    }
}

#[test]
fn a_servers_errors_keep_their_code_and_data() {
    for route in routes() {
        let rig = route.rig();
        let error = json!({"code": -1234, "message": "No such user", "data": {"id": 7}});
        let sent = error.clone();
        rig.mock
            .on_tool("get_user", move |_| Reply::Error(sent.clone()));
        rig.mock.on_tool("list_orders", |_| {
            Reply::Result(json!({"isError": true, "content": [{"type": "text", "text": "None"}]}))
        });
        let client = rig.client();
        assert_eq!(client.call("get_user", json!({})).error(), &error);
        assert_eq!(client.call("list_orders", json!({})).error_text(), "None");
    }
}

#[test]
fn a_lone_surrogate_in_a_result_passes() {
    let content = r#""content":[{"type":"text","text":"cut here \ud83d"}]"#;
    for route in routes() {
        let rig = route.rig();
        rig.mock.on_tool("get_user", move |_| {
            Reply::RawResult(format!("{{{content}}}"))
        });
        let reply = rig.client().call("get_user", json!({}));
        assert!(reply.raw.contains(content), "{reply:?}");
    }
}

#[test]
fn json_on_several_lines_crosses_to_framings_that_end_at_a_line() {
    let value = json!({"lines": ["a\nb", {"c": 1}]});
    let spread = format!("{value:#}").replace('\n', "\r\n");

    let rig = Route {
        upstream: Transport::Stdio,
        ..PLAIN
    }
    .rig();
    rig.client().call_raw("get_user", &spread).text();
    assert_eq!(rig.mock.calls()[0].arguments(), &value);

    for front in [Front::Stdio, Front::Http] {
        for upstream in [Transport::HttpJson, Transport::HttpSse] {
            let rig = Route {
                front,
                upstream,
                ..PLAIN
            }
            .rig();
            let result = format!("{{\n\"content\": [],\n\"structuredContent\": {spread}\n}}");
            rig.mock.on_tool("get_user", move |request| {
                if upstream == Transport::HttpSse {
                    // Makes the gateway's own reply an event stream too.
                    request.progress(1, "working");
                }
                Reply::RawResult(result.clone())
            });
            let reply = rig.client().start_call("get_user", json!({})).wait();
            assert_eq!(reply.result()["structuredContent"], value);
        }
    }
}

#[test]
fn event_streams_are_read_in_every_legal_spelling() {
    let rig = Route {
        upstream: Transport::HttpSse,
        ..PLAIN
    }
    .rig();
    let client = rig.client();
    for spelling in [
        "data:MESSAGE\n\n",
        "\u{feff}data: MESSAGE\r\n\r\n",
        "event: message\rdata: MESSAGE\r\r",
        ": comment\n\nid: 1\nretry: 500\ndata:\n\nid: 2\ndata: MESSAGE\n\n",
        "event: ping\ndata: not for us\n\ndata: MESSAGE\n\n",
    ] {
        rig.mock.on_tool("get_user", move |request| {
            let result = json!({"content": [{"type": "text", "text": "né"}]});
            let message = json!({"jsonrpc": "2.0", "id": request.id(), "result": result});
            for byte in spelling.replace("MESSAGE", &message.to_string()).bytes() {
                let _ = request.write(&[byte]);
            }
            Reply::End
        });
        assert_eq!(
            client.call("get_user", json!({})).text(),
            "né",
            "{spelling:?}"
        );
    }
}

#[test]
fn a_request_id_comes_back_as_it_was_written() {
    for route in fronts() {
        let rig = route.rig();
        let client = rig.client();
        for id in [
            "0",
            "-1",
            "9007199254740993",
            r#""""#,
            r#""7""#,
            r#""a\"b\u00e9""#,
        ] {
            for method in ["tools/call", "tools/list"] {
                let mut message = client.message(method, json!({"name": "get_user"}));
                message["id"] = json!("@id@");
                let reply = client
                    .start_raw(&message.to_string().replace(r#""@id@""#, id))
                    .wait();
                assert!(reply.succeeded(), "{reply:?}");
                assert!(reply.raw.contains(&format!(r#""id":{id}"#)), "{reply:?}");
            }
        }
    }
}

#[test]
fn a_definition_keeps_unknown_fields_key_order_and_number_text() {
    let definition = concat!(
        r#"{"x-vendor":{"z":null,"a":[1.0]},"name":"get_user","description":"Look up a user.","#,
        r#""inputSchema":{"type":"object","properties":{"z":{"type":"integer","#,
        r#""maximum":9223372036854775807},"a":{"type":"number","default":0.10}},"#,
        r#""required":["z","a"]},"execution":{"taskSupport":"forbidden"}}"#
    );
    for route in fronts() {
        let rig = route.rig_with(&route.mock().with_tools([definition]), "", "");
        let list = rig.client().request("tools/list", json!({}));
        assert!(list.raw.contains(definition), "{list:?}");
    }
}

/// Seeded JSON text with odd spacing, escapes and numbers.
struct Generator(u64);

impl Generator {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (self.0 >> 33) as usize % bound
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.below(choices.len())]
    }

    fn text(&mut self) -> String {
        let pieces = [
            "a", " ", "é", "😀", r"\n", r#"\""#, r"\\", r"\/", r"\u0041", "}", "],", "id",
        ];
        let length = if self.below(8) == 0 {
            200
        } else {
            self.below(6)
        };
        (0..length).map(|_| self.pick(&pieces)).collect()
    }

    fn object(&mut self, depth: usize) -> String {
        let keys = ["id", "name", "_meta", "result", "method", "progressToken"];
        let members: Vec<_> = keys[self.below(keys.len())..]
            .iter()
            .map(|key| {
                format!(
                    r#""{key}"{}:{}"#,
                    self.pick(&["", " ", "\t"]),
                    self.value(depth)
                )
            })
            .collect();
        format!("{{{}}}", members.join(self.pick(&[",", " , "])))
    }

    fn value(&mut self, depth: usize) -> String {
        match self.below(if depth == 0 { 3 } else { 5 }) {
            0 => self.pick(&["null", "true", "false", "[]", "{ }"]).into(),
            1 => self
                .pick(&["-0.0", "1.50", "2E-7", "1e+30", "18446744073709551617"])
                .into(),
            2 => format!(r#""{}""#, self.text()),
            3 => format!("[{}, {}]", self.value(depth - 1), self.value(depth - 1)),
            _ => self.object(depth - 1),
        }
    }
}

#[test]
fn generated_payloads_arrive_byte_for_byte() {
    let mut generator = Generator(1);
    for route in routes()
        .into_iter()
        .filter(|route| route.client != route.server)
    {
        let rig = route.rig();
        let client = rig.client();
        for _ in 0..25 {
            let (arguments, output) = (generator.object(3), generator.object(3));
            let result = format!(r#"{{"content":[],"structuredContent":{output}}}"#);
            rig.mock
                .clear()
                .on_tool("get_user", move |_| Reply::RawResult(result.clone()));
            let reply = client.call_raw("get_user", &arguments);
            assert!(reply.raw.contains(&output), "{output} became {reply:?}");
            assert!(rig.mock.calls()[0].raw.contains(&arguments), "{arguments}");
        }
    }
}
