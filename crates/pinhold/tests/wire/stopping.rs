//! What a gateway that is told to stop does with the calls that it has.

use crate::rig::*;

#[test]
fn running_calls_finish_while_new_connections_are_refused() {
    for route in http_routes() {
        let rig = route.rig();
        let done = hold(&rig.mock, "get_user");
        let client = rig.client();
        let call = client.start_call("get_user", json!({}));
        rig.mock.wait_for("tools/call", 1);

        let gateway = rig.gateway();
        gateway.signal(Signal::TERM);
        let url = gateway.url("/readyz");
        let address = url.split('/').nth(2).unwrap();
        wait_until("the listener to close", || {
            std::net::TcpStream::connect(address).is_err()
        });
        assert!(gateway.is_running());
        done.open();
        assert_eq!(call.wait().text(), "called get_user");
        gateway.wait().exits(0);
    }
}
