//! What the ranks need of their launcher's key-value store.

pub trait Store {
    fn put(&mut self, key: &str, value: &str) -> Option<()>;
    /// Waits for all ranks. After it, each can get what the others have put.
    fn fence(&mut self) -> Option<()>;
    fn get(&mut self, rank: u32, key: &str) -> Option<String>;
}
