//! An object's members, in order.
//!
//! Definitions are made of many small objects, where a hash table would cost more memory and time
//! than it saves. Only a large object has one.

use std::collections::HashMap;

use crate::Value;

/// Up to this many members, a key is found by comparing it with each.
const FEW: usize = 32;

/// Members with distinct keys. Equality ignores their order.
#[derive(Clone, Default)]
pub struct Object {
    members: Vec<(String, Value)>,
    #[expect(
        clippy::box_collection,
        reason = "its size would be that of every value"
    )]
    places: Option<Box<HashMap<String, usize>>>,
}

impl Object {
    pub fn new() -> Self {
        Self::default()
    }

    /// `members` must repeat no key.
    pub(crate) fn of_distinct(members: Vec<(String, Value)>) -> Self {
        let places = None;
        let mut object = Self { members, places };
        object.index();
        object
    }

    fn index(&mut self) {
        let places = self.keys().cloned().zip(0..);
        self.places = (self.len() > FEW).then(|| Box::new(places.collect()));
    }

    fn place(&self, key: &str) -> Option<usize> {
        match &self.places {
            Some(places) => places.get(key).copied(),
            None => self.keys().position(|other| other == key),
        }
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.place(key).is_some()
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        Some(&self.members[self.place(key)?].1)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        let place = self.place(key)?;
        Some(&mut self.members[place].1)
    }

    /// A new key goes last, and a known one keeps its place. Returns the value that it had.
    pub fn insert(&mut self, key: String, value: Value) -> Option<Value> {
        if let Some(old) = self.get_mut(&key) {
            return Some(std::mem::replace(old, value));
        }
        if let Some(places) = &mut self.places {
            places.insert(key.clone(), self.members.len());
        }
        self.members.push((key, value));
        if self.places.is_none() {
            self.index();
        }
        None
    }

    pub fn get_or_insert(&mut self, key: &str, value: Value) -> &mut Value {
        let place = self.place(key).unwrap_or_else(|| {
            self.insert(key.to_owned(), value);
            self.len() - 1
        });
        &mut self.members[place].1
    }

    /// Removes a member and keeps the order of the rest, in time linear in their number.
    pub fn shift_remove(&mut self, key: &str) -> Option<Value> {
        let (_, value) = self.members.remove(self.place(key)?);
        self.index();
        Some(value)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&String, &mut Value) -> bool) {
        self.members.retain_mut(|(key, value)| keep(key, value));
        self.index();
    }

    pub fn iter(&self) -> Members<'_> {
        self.members.iter().map(|(key, value)| (key, value))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&String, &mut Value)> {
        self.members.iter_mut().map(|(key, value)| (&*key, value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.members.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.members.iter().map(|(_, value)| value)
    }
}

type Members<'a> = std::iter::Map<
    std::slice::Iter<'a, (String, Value)>,
    fn(&'a (String, Value)) -> (&'a String, &'a Value),
>;

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().all(|(key, it)| other.get(key) == Some(it))
    }
}

impl Eq for Object {}

impl Extend<(String, Value)> for Object {
    fn extend<I: IntoIterator<Item = (String, Value)>>(&mut self, members: I) {
        let members = members.into_iter();
        self.members.reserve_exact(members.size_hint().0);
        members.for_each(|(key, value)| drop(self.insert(key, value)));
    }
}

impl FromIterator<(String, Value)> for Object {
    fn from_iter<I: IntoIterator<Item = (String, Value)>>(members: I) -> Self {
        let mut object = Self::new();
        object.extend(members);
        object
    }
}

impl IntoIterator for Object {
    type Item = (String, Value);
    type IntoIter = std::vec::IntoIter<(String, Value)>;

    fn into_iter(self) -> Self::IntoIter {
        self.members.into_iter()
    }
}

impl<'a> IntoIterator for &'a Object {
    type Item = (&'a String, &'a Value);
    type IntoIter = Members<'a>;

    fn into_iter(self) -> Members<'a> {
        self.iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_keep_their_order_and_are_found_on_either_side_of_the_threshold() {
        for size in [3, FEW, FEW + 1, FEW + 2, 3 * FEW] {
            let member = |number: usize| (format!("k{number}"), Value::from(number as u64));
            let mut object: Object = (0..size).rev().map(member).collect();
            assert_eq!(object.insert("k1".into(), Value::Null), Some(1_u64.into()));
            assert_eq!(object.shift_remove("k2"), Some(2_u64.into()));
            object.insert("k1".into(), member(1).1);

            let rest = || (0..size).filter(|&number| number != 2).map(member);
            assert!(object.clone().into_iter().eq(rest().rev()));
            assert!(rest().all(|(key, value)| object.get(&key) == Some(&value)));
            assert!(object == rest().collect() && !object.contains_key("k2"));
        }
    }
}
