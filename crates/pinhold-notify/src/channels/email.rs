//! Plain-text mail over SMTP.

use lettre::address::Envelope;
use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use lettre::transport::smtp::response::Category;
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use pinhold_config::Email;
use pinhold_core::visible;
use url::Url;

use crate::letter::Letter;
use crate::notifier::{print_line, text};

pub(super) async fn send(
    url: &str,
    email: &Email,
    id: &str,
    letter: &Letter,
) -> Result<(), String> {
    let mailbox = |address: &str| {
        let parsed = address.parse::<Mailbox>();
        parsed.map_err(|error| format!("approvals.email: {address} is not an address: {error}"))
    };
    let from = mailbox(&email.from)?;
    let mut message = Message::builder()
        .message_id(Some(format!("<{id}@{}>", from.email.domain())))
        .from(from)
        .subject(&letter.title)
        .header(ContentType::TEXT_PLAIN);
    for address in &email.to {
        message = message.to(mailbox(address)?);
    }
    let body = format!("{}\n\nIn the console: {}\n", letter.text, letter.link);
    let message = message.body(body).map_err(text)?;

    let builder = AsyncSmtpTransport::<Tokio1Executor>::from_url(secured(url)?.as_str());
    let transport = builder.map_err(text)?.build::<Tokio1Executor>();
    let (envelope, bytes) = (message.envelope(), message.formatted());
    let Err(error) = transport.send_raw(envelope, &bytes).await else {
        return Ok(());
    };
    let about_a_mailbox = error
        .status()
        .is_some_and(|it| it.category == Category::MailSystem);
    if !about_a_mailbox || envelope.to().len() == 1 {
        return Err(text(error));
    }
    // The client gives up at the first refused recipient. One closed mailbox must not keep the
    // mail from the other approvers.
    let mut refused = Vec::new();
    for address in envelope.to() {
        let alone = Envelope::new(envelope.from().cloned(), vec![address.clone()]).map_err(text)?;
        if let Err(error) = transport.send_raw(&alone, &bytes).await {
            refused.push(format!("{address}: {error}"));
        }
    }
    if refused.len() == envelope.to().len() {
        return Err(text(error));
    }
    for cause in refused {
        print_line(&format!(
            "pinhold: cannot send by email to {}",
            visible(&cause)
        ));
    }
    Ok(())
}

/// Plain `smtp://` must upgrade to TLS, unless it stays on this machine or says `?tls=none`.
fn secured(url: &str) -> Result<Url, String> {
    let mut url = Url::parse(url).map_err(|error| format!("approvals.email.smtp: {error}"))?;
    let local = pinhold_system::http::is_local(&url);
    match url.query() {
        Some("tls=none") => url.set_query(None),
        None | Some("") if url.scheme() == "smtp" && !local => url.set_query(Some("tls=required")),
        _ => {}
    }
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mail_leaves_the_machine_only_over_tls_unless_told() {
        for (url, query) in [
            ("smtp://mail.example.com", Some("tls=required")),
            ("smtp://127.0.0.1.example.com:25", Some("tls=required")),
            ("smtp://mail.example.com?", Some("tls=required")),
            ("smtp://relay.internal?tls=none", None),
            ("smtp://127.0.0.1:1025", None),
            ("smtp://localhost", None),
            ("smtps://mail.example.com", None),
        ] {
            assert_eq!(secured(url).unwrap().query(), query, "{url}");
        }
    }
}
