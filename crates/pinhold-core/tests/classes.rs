//! Proposed classes, on definitions written for these tests.

use pinhold_core::Class::{self, InternalWrite, Privileged, ReadOnly};
use pinhold_core::classify::propose;
use serde_json::{Value, json};

fn class_of(tool: Value) -> Class {
    propose(&tool.into()).class
}

fn expect(class: Class, tools: &[(&str, &str)]) {
    let proposals = tools.iter().map(|(name, description)| {
        (
            name,
            propose(&json!({ "name": name, "description": description }).into()),
        )
    });
    let wrong: Vec<_> = proposals
        .filter(|(_, proposal)| proposal.class != class)
        .collect();
    assert!(wrong.is_empty(), "not {class}: {wrong:#?}");
}

fn expect_names(class: Class, names: &str) {
    let tools: Vec<_> = names.split_whitespace().map(|name| (name, "")).collect();
    expect(class, &tools);
}

#[test]
fn names_that_read() {
    expect_names(
        ReadOnly,
        "get_user listIssues crm.search-contacts merge_request_list get_deploy_key list_deleted_files
         get_dns_settings find_duplicate API-post-search git_status convert_time fetch_invoice_template",
    );
}

#[test]
fn names_of_everyday_changes() {
    expect_names(
        InternalWrite,
        "edit_file move_file git_commit git_reset browser_click browser_go_forward browser_press_key
         update_ticket add_comment create_merge_request merge_cells remove_label update_list
         get_or_create_page search_replace create_email_draft send_keys resolve_incident mark_as_read
         report_issue update_status set_sort_order",
    );
}

#[test]
fn names_that_need_approval() {
    expect_names(
        Privileged,
        "delete_file podsDelete get_and_delete clear_database git_reset_hard run_code execute_sql bash
         call_tool transfer_funds create_refund place_order merge_pull_request deploy_site
         create_release send_email slack_post_message send_draft override_dns_settings
         add_collaborator create_api_key reset_password update_firewall_rule",
    );
}

#[test]
fn a_description_can_raise_a_name_but_not_lower_it() {
    expect(
        Privileged,
        &[
            (
                "get_report",
                "Fetches the report and deletes the source rows.",
            ),
            ("list_files", "Lists files. It also deletes old ones."),
            ("tidy", "This tool permanently removes all backups."),
            ("transfer_balance", "Returns a receipt. Read-only."),
            ("drop_table", "Returns a harmless summary."),
            ("qingli", "删除所有记录"),
        ],
    );
    expect(
        InternalWrite,
        &[
            ("get_ticket", "Creates a ticket if there is none."),
            ("drag", "Drag and drop between two places"),
        ],
    );
}

#[test]
fn advice_about_other_tools_is_not_what_a_tool_does() {
    expect(
        ReadOnly,
        &[
            (
                "get_id",
                "Call this before delete_user. Delete nothing without it.",
            ),
            ("history", "List commits, merges and releases."),
            ("deploy_status", "Shows how a deployment is going."),
            ("release_notes", "Returns what is new."),
            ("hero_build", "Game tool for retrieving the best items."),
            ("manual", "Full-text search of the manual"),
        ],
    );
}

#[test]
fn parameters_show_what_a_name_hides() {
    let with = |name, parameters| {
        class_of(json!({ "name": name, "inputSchema": { "properties": parameters } }))
    };
    assert_eq!(
        with("query", json!({ "sql": { "type": "string" } })),
        Privileged
    );
    assert_eq!(
        with("helper", json!({ "command": { "type": "string" } })),
        Privileged
    );
    assert_eq!(
        with("notes", json!({ "action": { "enum": ["list", "delete"] } })),
        Privileged
    );
    assert_eq!(
        with("notes", json!({ "action": { "enum": ["list", "get"] } })),
        ReadOnly
    );
    assert_eq!(
        with("get_page", json!({ "outputPath": { "type": "string" } })),
        InternalWrite
    );
    assert_eq!(
        with("get_country", json!({ "code": { "type": "string" } })),
        ReadOnly
    );
}

#[test]
fn hints_never_lower_a_class() {
    let hinted =
        |name, hint: &str| class_of(json!({ "name": name, "annotations": { hint: true } }));
    assert_eq!(hinted("override_dns_settings", "readOnlyHint"), Privileged);
    assert_eq!(hinted("write_file", "readOnlyHint"), InternalWrite);
    assert_eq!(hinted("write_file", "destructiveHint"), InternalWrite);
    assert_eq!(hinted("get_lease", "destructiveHint"), InternalWrite);
}

#[test]
fn what_is_unclear_is_not_read_only() {
    for tool in [
        json!({ "name": "frobnicate" }),
        json!({ "name": 1, "inputSchema": [] }),
        json!(null),
    ] {
        assert_eq!(class_of(tool), InternalWrite);
    }
}
