//! Credentials that their issuers made recognisable by a prefix.
//!
//! Publishable keys, such as Stripe's `pk_live_…`, are left out on purpose.

use memchr::memmem;

use crate::{
    Found,
    escapes::{Atom, ends_word, run},
    found::{self, PRIVATE_KEY},
    generated::is_generated,
    values::{self, JUDGED},
};

pub(crate) struct Format {
    pub prefix: &'static str,
    kind: &'static str,
    /// What the rest may hold beside ASCII letters and digits.
    symbols: &'static [u8],
    /// The least length of the rest.
    shortest: usize,
    check: Check,
}

#[derive(Clone, Copy)]
enum Check {
    /// The prefix says enough.
    None,
    /// Ordinary names have this prefix too, so the rest must look generated or be one long run.
    Random,
    /// The rest is capitals and digits, of exactly the least length.
    Capitals,
    Jwt,
}

const fn format(
    prefix: &'static str,
    kind: &'static str,
    symbols: &'static [u8],
    shortest: usize,
    check: Check,
) -> Format {
    Format {
        prefix,
        kind,
        symbols,
        shortest,
        check,
    }
}

pub(crate) const FORMATS: &[Format] = &[
    format("AKIA", "aws-access-key", b"", 16, Check::Capitals),
    format("ASIA", "aws-access-key", b"", 16, Check::Capitals),
    format("ghp_", "github-token", b"", 30, Check::None),
    format("gho_", "github-token", b"", 30, Check::None),
    format("ghu_", "github-token", b"", 30, Check::None),
    format("ghs_", "github-token", b"", 30, Check::None),
    format("ghr_", "github-token", b"", 30, Check::None),
    format("github_pat_", "github-token", b"_", 40, Check::None),
    format("glpat-", "gitlab-token", b"_-.", 20, Check::None),
    format("glrt-", "gitlab-token", b"_-.", 20, Check::None),
    format("gldt-", "gitlab-token", b"_-.", 20, Check::None),
    format("xoxb-", "slack-token", b"-", 20, Check::None),
    format("xoxp-", "slack-token", b"-", 20, Check::None),
    format("xoxa-", "slack-token", b"-", 20, Check::None),
    format("xoxc-", "slack-token", b"-", 20, Check::None),
    format("xoxe-", "slack-token", b"-", 20, Check::None),
    format("xapp-", "slack-token", b"-", 30, Check::Random),
    format(
        "hooks.slack.com/services/",
        "slack-webhook",
        b"/",
        40,
        Check::None,
    ),
    format(
        "discord.com/api/webhooks/",
        "discord-webhook",
        b"/_-",
        60,
        Check::None,
    ),
    format("sk_live_", "stripe-key", b"", 16, Check::None),
    format("sk_test_", "stripe-key", b"", 16, Check::None),
    format("rk_live_", "stripe-key", b"", 16, Check::None),
    format("rk_test_", "stripe-key", b"", 16, Check::None),
    format("whsec_", "webhook-secret", b"+/=", 24, Check::None),
    // OpenAI, Anthropic and the many who copied them.
    format("sk-", "api-key", b"_-", 20, Check::Random),
    format("gsk_", "groq-key", b"", 40, Check::None),
    format("xai-", "xai-key", b"", 60, Check::None),
    format("pplx-", "perplexity-key", b"", 40, Check::None),
    format("hf_", "huggingface-token", b"", 30, Check::Random),
    format("AIza", "google-api-key", b"_-", 35, Check::None),
    format("ya29.", "google-token", b"_-.", 30, Check::None),
    format("GOCSPX-", "google-client-secret", b"_-", 24, Check::None),
    format("npm_", "npm-token", b"", 36, Check::None),
    format("pypi-AgE", "pypi-token", b"_-", 50, Check::None),
    format("dckr_pat_", "docker-token", b"_-", 24, Check::None),
    format("SG.", "sendgrid-key", b"_-.", 60, Check::Random),
    format("shpat_", "shopify-token", b"", 32, Check::None),
    format("shpss_", "shopify-token", b"", 32, Check::None),
    format("dop_v1_", "digitalocean-token", b"", 60, Check::None),
    format("dapi", "databricks-token", b"", 32, Check::Random),
    format("hvs.", "vault-token", b"_-", 24, Check::Random),
    format("lin_api_", "linear-key", b"", 32, Check::None),
    format("ntn_", "notion-token", b"", 40, Check::None),
    format("ATATT3", "atlassian-token", b"_-=", 60, Check::None),
    format("sbp_", "supabase-token", b"", 40, Check::None),
    format("sb_secret_", "supabase-key", b"_-", 24, Check::None),
    format("sntrys_", "sentry-token", b"+/=_", 40, Check::None),
    format("sntryu_", "sentry-token", b"", 40, Check::None),
    format("glsa_", "grafana-token", b"_", 32, Check::None),
    format("figd_", "figma-token", b"_-", 32, Check::None),
    format("tskey-", "tailscale-key", b"-", 24, Check::Random),
    format("AGE-SECRET-KEY-1", "age-key", b"", 50, Check::None),
    format("eyJ", "jwt", b"_-.", 40, Check::Jwt),
];

impl Format {
    /// The credential of this format that starts at `start`.
    pub fn recognise(&self, text: &[u8], start: usize) -> Option<Found> {
        let rest = text[start..].strip_prefix(self.prefix.as_bytes())?;
        if !ends_word(&text[..start]) {
            return None;
        }
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || self.symbols.contains(&byte);
        let head = &rest[..run(rest, JUDGED, allowed)];
        if head.len() < self.shortest || values::is_filler(head) {
            return None;
        }
        let fits = match self.check {
            Check::None => true,
            Check::Random => {
                is_generated(head)
                    || head
                        .split(|byte| !byte.is_ascii_alphanumeric())
                        .any(|part| part.len() >= 20)
            }
            Check::Capitals => {
                head.len() == self.shortest && !head.iter().any(u8::is_ascii_lowercase)
            }
            // The parts after the first start the same way, as does Mapbox's publishable key.
            Check::Jwt => {
                !text[..start].ends_with(b".")
                    && jwt_claims(rest).is_some_and(|claims| !is_anonymous(claims))
            }
        };
        if !fits {
            return None;
        }
        let body = &rest[..run(rest, usize::MAX, allowed)];
        let full_stops = body.iter().rev().take_while(|&&byte| byte == b'.').count();
        let end = start + self.prefix.len() + body.len() - full_stops;
        Some(Found {
            range: start..end,
            kind: self.kind,
        })
    }
}

/// Whether `text` starts with the signed token that Supabase gives to browsers.
pub(crate) fn is_publishable_jwt(text: &[u8]) -> bool {
    text.strip_prefix(b"eyJ")
        .and_then(jwt_claims)
        .is_some_and(is_anonymous)
}

/// The start of the claims of the signed token of which `rest` follows the `eyJ`.
fn jwt_claims(rest: &[u8]) -> Option<&[u8]> {
    const READ: usize = 512;
    let part = |text: &[u8], limit| {
        run(text, limit, |byte| {
            byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
        })
    };
    let claims = rest[part(rest, READ)..].strip_prefix(b".")?;
    let (claims, after) = claims.split_at(part(claims, READ));
    let signed = after
        .strip_prefix(b".")
        .is_some_and(|signature| part(signature, 16) == 16);
    (claims.starts_with(b"ey") && (signed || claims.len() == READ)).then_some(claims)
}

fn is_anonymous(claims: &[u8]) -> bool {
    found::base64(claims).is_some_and(|claims| memmem::find(&claims, br#""role":"anon""#).is_some())
}

pub(crate) const PEM_START: &str = "-----BEGIN ";

/// The body of the PEM or OpenPGP private key whose first line starts at `start`.
pub(crate) fn private_key(text: &[u8], start: usize) -> Option<Found> {
    let label_start = start + PEM_START.len();
    let rest = &text[label_start..];
    let label = &rest[..run(rest, 40, |byte| {
        byte.is_ascii_alphanumeric() || byte == b' '
    })];
    if memmem::find(label, b"PRIVATE KEY").is_none() || !rest[label.len()..].starts_with(b"-----") {
        return None;
    }
    // The body runs from the first line of base64 to the last. A few header lines may precede
    // it, and between its lines stand breaks, indentation, or the quotes of a program's literal.
    let mut at = label_start + label.len() + 5;
    let mut body = None;
    let mut patience = at + 160;
    while at < patience && !text[at..].starts_with(b"-----") {
        let line = run(&text[at..], usize::MAX, values::is_base64);
        if line >= 40 && !values::is_filler(&text[at..at + 40]) {
            body.get_or_insert(at..at).end = at + line;
            patience = at + line + 48;
        } else if let Some(body) = body.as_mut().filter(|_| line > 0) {
            body.end = at + line;
        }
        match Atom::at(text, at + line) {
            // Past an unescaped quote may lie another field of a message.
            Some(Atom {
                byte: b'"',
                backslashes: 0,
            })
            | None => break,
            Some(atom) => at += line + atom.width(),
        }
    }
    body.map(|range| Found {
        range,
        kind: PRIVATE_KEY,
    })
}
