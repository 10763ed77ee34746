//! One page of a list that is held in memory.

use askama::Template;
use serde::Serialize;

use crate::filters;
use crate::problem::Problem;
use crate::request::Request;

#[derive(Template, Serialize)]
#[template(path = "paging.html")]
pub struct Paging {
    pub total: usize,
    pub page: usize,
    pub pages: usize,
    #[serde(skip)]
    previous: Option<String>,
    #[serde(skip)]
    next: Option<String>,
}

impl Paging {
    /// Cuts `items` down to the page that was asked for, or to the last if the list has shrunk.
    /// The links to other pages keep the `filters` of the request.
    pub fn cut<T>(
        items: &mut Vec<T>,
        size: usize,
        request: &Request,
        path: &str,
        filters: &[&str],
    ) -> Result<Self, Problem> {
        let total = items.len();
        let pages = total.div_ceil(size).max(1);
        let page: usize = request.parsed("page")?.unwrap_or(1).clamp(1, pages);
        items.truncate(page * size);
        items.drain(..(page - 1) * size);
        let link = |page: usize| request.link(path, filters, &[("page", &page.to_string())]);
        Ok(Self {
            total,
            page,
            pages,
            previous: (page > 1).then(|| link(page - 1)),
            next: (page < pages).then(|| link(page + 1)),
        })
    }
}
