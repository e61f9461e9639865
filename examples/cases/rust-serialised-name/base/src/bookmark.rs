use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Bookmark {
    book: String,
    pos: u64,
}

impl Bookmark {
    pub fn page(&self) -> u64 {
        self.pos
    }
}
