use crate::bookmark::Bookmark;
use std::{fs, path::Path};

pub fn load(file: &Path) -> Vec<Bookmark> {
    let saved = fs::read_to_string(file).unwrap_or_default();
    serde_json::from_str(&saved).unwrap_or_default()
}
