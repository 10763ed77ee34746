//! JSON with comments, changed by splicing at the parser's positions.

use std::ops::Range;

use jsonc_parser::ast::{self, Object, ObjectProp};
use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseError;
use jsonc_parser::tokens::{Token, TokenAndRange};
use jsonc_parser::{CollectOptions, CommentCollectionStrategy, ParseOptions, ParseResult};
use serde_json::Value;

use super::{Action, Edit};

fn parse_tree(text: &str, tokens: bool) -> Result<ParseResult<'_>, ParseError> {
    let comments = match tokens {
        true => CommentCollectionStrategy::AsTokens,
        false => CommentCollectionStrategy::Off,
    };
    // What clients accept, and no more: they would not see servers that we found by guessing.
    let options = ParseOptions {
        allow_comments: true,
        allow_trailing_commas: true,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    jsonc_parser::parse_to_ast(text, &CollectOptions { comments, tokens }, &options)
}

pub(super) fn parse(text: &str) -> Result<Value, (usize, String)> {
    match parse_tree(&readable(text), false) {
        Ok(tree) => Ok(tree.value.map(to_value).unwrap_or_default()),
        Err(error) => Err((
            error.range().start,
            format!("this is not valid JSON ({})", error.kind()),
        )),
    }
}

/// `text` with each escape of half a surrogate pair, which the parser refuses, replaced by one of
/// the same length. Claude Code's history holds them wherever it cut an emoji in two.
fn readable(text: &str) -> String {
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let (mut out, mut next) = (text.to_owned(), 0);
    for (at, _) in text.match_indices('\\') {
        if at >= next {
            next = at + 2;
            match (unit(at), unit(at + 6)) {
                (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => next = at + 12,
                (Some(0xd800..0xe000), _) => out.replace_range(at..at + 6, "\\ufffd"),
                _ => {}
            }
        }
    }
    out
}

fn to_value(node: ast::Value<'_>) -> Value {
    match node {
        ast::Value::StringLit(text) => text.value.into(),
        ast::Value::NumberLit(number) => number.value.parse().map_or(Value::Null, Value::Number),
        ast::Value::BooleanLit(flag) => flag.value.into(),
        ast::Value::NullKeyword(_) => Value::Null,
        ast::Value::Array(list) => list.elements.into_iter().map(to_value).collect(),
        ast::Value::Object(object) => (object.properties.into_iter())
            .map(|member| (member.name.into_string(), to_value(member.value)))
            .collect(),
    }
}

pub(super) fn edit(text: &str, entry: &[String], edits: &[Edit]) -> Option<String> {
    // Files run to megabytes, so each edit parses only the entry again.
    let range = span(object_at(
        &parse_tree(&readable(text), false).ok()?.value?,
        entry,
    )?);
    let mut part = text[range.clone()].to_owned();
    for edit in edits {
        let mut splices = Site::splices(&readable(&part), edit)?;
        splices.sort_by_key(|(range, _)| range.start);
        for (range, new) in splices.into_iter().rev() {
            part.replace_range(range, &new);
        }
    }
    Some([&text[..range.start], &part, &text[range.end..]].concat())
}

fn object_at<'a, 'b>(root: &'b ast::Value<'a>, key: &[String]) -> Option<&'b Object<'a>> {
    key.iter().try_fold(root.as_object()?, |object, name| {
        member(object, name)?.value.as_object()
    })
}

/// Of repeated keys, clients read the last.
fn member<'a, 'b>(object: &'b Object<'a>, name: &str) -> Option<&'b ObjectProp<'a>> {
    object
        .properties
        .iter()
        .rfind(|member| member.name.as_str() == name)
}

fn span(node: &impl Ranged) -> Range<usize> {
    node.start()..node.end()
}

type Splices = Vec<(Range<usize>, String)>;

/// The object in which an edit takes place.
struct Site<'a> {
    text: &'a str,
    tokens: &'a [TokenAndRange<'a>],
    object: &'a Object<'a>,
}

impl Site<'_> {
    fn splices(text: &str, edit: &Edit) -> Option<Splices> {
        let tree = parse_tree(text, true).ok()?;
        let (name, parent) = edit.key.split_last()?;
        let site = Site {
            text,
            tokens: tree.tokens.as_deref()?,
            object: object_at(tree.value.as_ref()?, parent)?,
        };
        Some(match (member(site.object, name), &edit.action) {
            (Some(old), Action::Rename(new)) => {
                vec![(span(&old.name), Value::from(&**new).to_string())]
            }
            (Some(old), Action::Set(value)) => vec![
                (old.start()..old.start(), site.comments_in(span(&old.value))),
                (span(&old.value), site.render(value)),
            ],
            (Some(old), Action::Remove) => site.remove(old),
            (None, Action::Set(value)) => site.append(name, value),
            (None, Action::Remove) => Vec::new(),
            (None, Action::Rename(_)) => return None,
        })
    }

    fn append(&self, name: &str, value: &Value) -> Splices {
        let member = format!("{}: {}", Value::from(name), self.render(value));
        let Some(last) = self.object.properties.last() else {
            let inside = self.object.start() + 1;
            return vec![(inside..inside, member)];
        };
        let comma = self.comma_after(last.end());
        let mut at = comma.as_ref().map_or(last.end(), |comma| comma.end);
        let mut gap = self.gap();
        // A comment on the last member's line stays with that member.
        for token in self.tokens_in(at..self.object.end() - 1) {
            if self.text[at..token.start()].contains('\n') {
                break;
            }
            at = token.end();
            if matches!(token.token, Token::CommentLine(_)) {
                gap = self.line_break();
            }
        }
        match comma {
            Some(_) => vec![(at..at, format!("{gap}{member},"))],
            None => vec![
                (last.end()..last.end(), ",".into()),
                (at..at, format!("{gap}{member}")),
            ],
        }
    }

    fn remove(&self, old: &ObjectProp<'_>) -> Splices {
        let mut splices = Vec::new();
        let mut range = span(old);
        let mut earlier = self
            .object
            .properties
            .iter()
            .filter(|other| other.end() <= old.start());
        match self.comma_after(old.end()) {
            Some(comma) => range.end = comma.end,
            None => {
                let comma = earlier
                    .next_back()
                    .and_then(|before| self.comma_after(before.end()));
                splices.extend(comma.map(|comma| (comma, String::new())));
            }
        }
        let mut comments = self.comments_in(range.clone());
        if self.text[range.end..].starts_with(['\r', '\n']) {
            comments.truncate(comments.trim_end().len());
            if comments.is_empty() {
                range.start = self.text[..range.start].trim_end().len();
            }
        }
        splices.push((range, comments));
        splices
    }

    fn tokens_in(&self, range: Range<usize>) -> impl Iterator<Item = &TokenAndRange<'_>> {
        self.tokens
            .iter()
            .filter(move |token| range.contains(&token.start()))
    }

    fn comma_after(&self, end: usize) -> Option<Range<usize>> {
        let next = self
            .tokens_in(end..self.text.len())
            .find(|token| !is_comment(token))?;
        matches!(next.token, Token::Comma).then(|| span(next))
    }

    /// The comments in text that is going away, each on a line of its own.
    fn comments_in(&self, range: Range<usize>) -> String {
        let comments = self.tokens_in(range).filter(|token| is_comment(token));
        comments
            .flat_map(|token| [&self.text[span(token)], self.line_break()])
            .collect()
    }

    /// The white space that this object puts before a member.
    fn gap(&self) -> &str {
        let Some(last) = self.object.properties.last() else {
            return " ";
        };
        let before = &self.text[..last.start()];
        let gap = &before[before.trim_end().len()..];
        gap.rfind("\r\n")
            .or(gap.rfind('\n'))
            .map_or(gap, |line| &gap[line..])
    }

    fn line_break(&self) -> &str {
        match self.gap() {
            gap if gap.contains('\n') => gap,
            _ if self.text.contains("\r\n") => "\r\n",
            _ => "\n",
        }
    }

    fn render(&self, value: &Value) -> String {
        match value {
            Value::Array(items) => {
                let items: Vec<_> = items.iter().map(Value::to_string).collect();
                format!("[{}]", items.join(", "))
            }
            Value::Object(members) if !members.is_empty() => {
                let outer = self.gap();
                let inner = match outer.contains('\n') {
                    true if outer.ends_with('\t') => format!("{outer}\t"),
                    true => format!("{outer}  "),
                    false => outer.to_owned(),
                };
                let line = |(name, value): (&String, &Value)| {
                    format!("{inner}{}: {value}", Value::from(&**name))
                };
                format!(
                    "{{{}{outer}}}",
                    Vec::from_iter(members.iter().map(line)).join(",")
                )
            }
            scalar => scalar.to_string(),
        }
    }
}

fn is_comment(token: &TokenAndRange<'_>) -> bool {
    matches!(token.token, Token::CommentLine(_) | Token::CommentBlock(_))
}
